package pipeline.extension;

import static pipeline.extension.Mojos.call;
import static pipeline.extension.Mojos.first;
import static pipeline.extension.Mojos.isSet;
import static pipeline.extension.Mojos.items;
import static pipeline.extension.Mojos.read;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.plugin.descriptor.PluginDescriptor;

/** What one run of the compiler plugin did. */
final class CompilerModel {
    private CompilerModel() {
    }

    static Map<String, Object> describe(Object mojo, PluginDescriptor plugin, List<String> dependencies) {
        List<Object> classPath = new ArrayList<>();
        classPath.add(output(mojo));
        classPath.addAll(dependencies);
        // The plugin adds the folders of other releases.
        classPath.addAll(items(read(mojo, "classpathElements")));
        Map<String, Object> model = new HashMap<>();
        model.put("options", options(mojo));
        model.put("encoding", read(mojo, "encoding"));
        model.put("roots", read(mojo, "compileSourceRoots"));
        model.put("includes", first(mojo, "testIncludes", "includes"));
        model.put("excludes", first(mojo, "testExcludes", "excludes"));
        model.put("output", output(mojo));
        model.put("generated", first(mojo, "generatedTestSourcesDirectory", "generatedSourcesDirectory"));
        model.put("classpath", classPath);
        model.put("processorpath", call(mojo, "resolveProcessorPathEntries"));
        if (!"javac".equals(read(mojo, "compilerId"))) {
            model.put("compiler", read(mojo, "compilerId"));
            model.put("compilerpath", plugin.getArtifacts().stream().map(Artifact::getFile).collect(Collectors.toList()));
        }
        return model;
    }

    static File output(Object mojo) {
        File folder = (File) read(mojo, "outputDirectory");
        return isSet(mojo, "multiReleaseOutput") ? new File(folder, "META-INF/versions/" + read(mojo, "release")) : folder;
    }

    /** A hash of each class file, which shows later whether another plugin has rewritten it. */
    static Map<Path, Integer> hashes(Path output) throws IOException {
        Map<Path, Integer> hashes = new HashMap<>();
        try (Stream<Path> files = Files.isDirectory(output) ? Files.walk(output) : Stream.empty()) {
            for (Path file : files.filter(each -> each.toString().endsWith(".class")).collect(Collectors.toList())) {
                hashes.put(file, hash(file));
            }
        }
        return hashes;
    }

    static int hash(Path file) throws IOException {
        return Files.isRegularFile(file) ? Arrays.hashCode(Files.readAllBytes(file)) : 0;
    }

    private static List<Object> options(Object mojo) {
        List<Object> options = new ArrayList<>();
        Object release = first(mojo, "testRelease", "release");
        if (release != null) {
            option(options, "--release", release);
        } else {
            option(options, "-source", first(mojo, "testSource", "source"));
            option(options, "-target", first(mojo, "testTarget", "target"));
        }
        if (isSet(mojo, "debug")) {
            options.add(read(mojo, "debuglevel") == null ? "-g" : "-g:" + read(mojo, "debuglevel"));
        }
        options.add(isSet(mojo, "parameters") ? "-parameters" : null);
        options.add(isSet(mojo, "enablePreview") ? "--enable-preview" : null);
        options.add(isSet(mojo, "failOnWarning") ? "-Werror" : null);
        options.add(isSet(mojo, "showDeprecation") ? "-deprecation" : null);
        options.add(isSet(mojo, "showWarnings") || isSet(mojo, "showDeprecation") ? null : "-nowarn");
        options.add(read(mojo, "proc") == null ? null : "-proc:" + read(mojo, "proc"));
        String processors = items(read(mojo, "annotationProcessors")).stream()
                .filter(Objects::nonNull).map(Object::toString).collect(Collectors.joining(","));
        option(options, "-processor", processors.isEmpty() ? null : processors);
        Object named = first(mojo, "testCompilerArguments", "compilerArguments");
        if (named instanceof Map) {
            ((Map<?, ?>) named).forEach((key, value) -> {
                String name = key.toString().replaceFirst("^(?!-)", "-");
                boolean isJoined = name.startsWith("-A") && value != null;
                options.addAll(isJoined ? Arrays.asList(name + "=" + value) : Arrays.asList(name, value));
            });
        }
        options.add(first(mojo, "testCompilerArgument", "compilerArgument"));
        options.addAll(items(read(mojo, "compilerArgs")));
        // A compiler plugin's arguments are often written on several lines.
        options.replaceAll(each -> each == null ? null : each.toString().replaceAll("\\s*\n\\s*", " "));
        return options;
    }

    private static void option(List<Object> options, String name, Object value) {
        if (value != null) {
            options.addAll(Arrays.asList(name, value));
        }
    }
}
