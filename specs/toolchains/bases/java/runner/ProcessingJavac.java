package pipeline.runner;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;

/** Compiles with the build's processors and plugins, which may add code or refuse it. They need real folders. */
final class ProcessingJavac implements SourceSet.Compiler {
    private final Project project;
    private final String set;
    private final Processors processors;
    private final boolean isWhole;
    private final Path output;
    private final List<Path> classPath;
    private final StandardJavaFileManager files;

    ProcessingJavac(Project project, String set, Processors processors, boolean isWhole) throws IOException {
        this.project = project;
        this.set = set;
        this.processors = processors;
        this.isWhole = isWhole;
        output = Paths.get(project.text(set + ".output"));
        classPath = project.paths(set + ".classpath");
        // A class that is no longer generated must not be found.
        classPath.removeIf(entry -> isWhole && entry.equals(output));
        files = PlainJavac.open(project.text(set + ".encoding"), classPath);
        if (!processors.ownPath.isEmpty()) {
            files.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, PlainJavac.toFiles(processors.ownPath));
        }
    }

    @Override
    public Map<String, byte[]> compile(Collection<Path> sources) throws SourceSet.Errors, IOException {
        Path folder = Files.createTempDirectory("javac");
        try {
            Path classes = Files.createDirectory(folder.resolve("classes"));
            List<String> options = Options.of(project, set);
            options.addAll(Arrays.asList("-d", classes.toString(), "-s", folder.toString()));
            StringWriter messages = new StringWriter();
            boolean isJavac = !project.text(set + ".compiler").equals(ErrorProneJavac.ID);
            if (!(isJavac ? runJavac(options, sources, messages) : runErrorProne(options, sources, messages))) {
                // Among tests, processors run on a few files even if they generate sources from all.
                throw new SourceSet.Errors(messages.toString(), !set.startsWith("test") || !processors.areUsed);
            }
            return collect(classes);
        } catch (ReflectiveOperationException | RuntimeException | LinkageError crash) {
            throw new SourceSet.Errors(String.valueOf(crash.getCause() == null ? crash : crash.getCause()), false);
        } finally {
            try (Stream<Path> written = Files.walk(folder)) {
                written.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
            }
        }
    }

    private boolean runJavac(List<String> options, Collection<Path> sources, StringWriter messages) {
        JavaFileManager withProcessors = new ForwardingJavaFileManager<JavaFileManager>(files) {
            @Override
            public ClassLoader getClassLoader(Location location) {
                try {
                    // A generator may remember what it has written.
                    return isWhole ? processors.open() : processors.keptOpen();
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            }
        };
        Iterable<? extends JavaFileObject> units = files.getJavaFileObjectsFromFiles(PlainJavac.toFiles(sources));
        return PlainJavac.COMPILER.getTask(messages, withProcessors, null, options, null, units).call();
    }

    private boolean runErrorProne(List<String> options, Collection<Path> sources, StringWriter messages)
            throws IOException, ReflectiveOperationException {
        List<String> arguments = new ArrayList<>(options);
        arguments.addAll(Arrays.asList("-classpath", Frameworks.join(classPath)));
        if (!project.text(set + ".encoding").isEmpty()) {
            arguments.addAll(Arrays.asList("-encoding", project.text(set + ".encoding")));
        }
        if (!processors.ownPath.isEmpty()) {
            arguments.addAll(Arrays.asList("-processorpath", Frameworks.join(processors.ownPath)));
        }
        sources.forEach(source -> arguments.add(source.toString()));
        return ErrorProneJavac.run(project.paths(set + ".compilerpath"), arguments, messages);
    }

    private Map<String, byte[]> collect(Path classes) throws SourceSet.Errors, IOException {
        Map<String, byte[]> compiled = new TreeMap<>();
        for (Path file : Project.filesUnder(classes, "")) {
            String name = classes.relativize(file).toString();
            byte[] bytes = Files.readAllBytes(file);
            Path built = output.resolve(name);
            if (name.endsWith(".class")) {
                compiled.put(name.substring(0, name.lastIndexOf('.')), bytes);
            } else if (isWhole && !(Files.exists(built) && Arrays.equals(Files.readAllBytes(built), bytes))) {
                throw new SourceSet.Errors("a processor writes another " + name + " than in the build", false);
            }
        }
        return compiled;
    }
}
