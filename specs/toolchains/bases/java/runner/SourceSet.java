package pipeline.runner;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.StringWriter;
import java.net.URI;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** The production or the test sources of one module, and a compiler set up as the build set it up. */
final class SourceSet {
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();

    final Path output;
    /** The classes that the build compiled, by source file. */
    final Map<Path, List<ClassFile>> classes = new TreeMap<>();
    private final List<Path> roots;
    private final List<String> options;
    private final StandardJavaFileManager files;
    private final JavaFileManager withPlatform;

    /** The compiler's messages. */
    static final class Errors extends Exception {
        private static final long serialVersionUID = 1L;

        Errors(String messages) {
            super(messages);
        }
    }

    SourceSet(Project project, String set) throws IOException {
        output = Paths.get(project.text(set + ".output"));
        roots = project.paths(set + ".roots");
        options = project.list(set + ".options");
        options.removeIf(option -> option.startsWith("-J") || option.startsWith("-A") || option.startsWith("-proc:"));
        options.addAll(Arrays.asList("-proc:none", "-implicit:none"));
        String encoding = project.text(set + ".encoding");
        files = COMPILER.getStandardFileManager(null, Locale.ROOT, encoding.isEmpty() ? null : Charset.forName(encoding));
        files.setLocation(StandardLocation.SOURCE_PATH, Collections.emptyList());
        files.setLocation(StandardLocation.CLASS_PATH, toFiles(project.paths(set + ".classpath")));
        withPlatform = Release.keepOpen(options, files);
        for (Path file : Project.filesUnder(output, ".class")) {
            ClassFile parsed = new ClassFile(Files.readAllBytes(file));
            roots.stream()
                    .map(root -> root.resolve(parsed.source))
                    .filter(source -> Files.isRegularFile(source) && !source.endsWith("module-info.java"))
                    .findFirst()
                    .ifPresent(source -> classes.computeIfAbsent(source, key -> new ArrayList<>()).add(parsed));
        }
    }

    boolean holds(Path source) {
        return roots.stream().anyMatch(source::startsWith);
    }

    Path fileOf(String className) {
        return output.resolve(className + ".class");
    }

    /** Gives each class file's bytes by the class's name with slashes. Nothing is written. */
    Map<String, byte[]> compile(Collection<Path> sources) throws Errors {
        Map<String, byte[]> compiled = new TreeMap<>();
        JavaFileManager inMemory = new ForwardingJavaFileManager<JavaFileManager>(withPlatform) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new SimpleJavaFileObject(URI.create("memory:/output"), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return new ByteArrayOutputStream() {
                            @Override
                            public void close() {
                                compiled.put(name.replace('.', '/'), toByteArray());
                            }
                        };
                    }
                };
            }
        };
        StringWriter messages = new StringWriter();
        Iterable<? extends JavaFileObject> units = files.getJavaFileObjectsFromFiles(toFiles(sources));
        if (!COMPILER.getTask(messages, inMemory, null, options, null, units).call()) {
            throw new Errors(messages.toString().replace(Project.TREE + File.separator, ""));
        }
        return compiled;
    }

    private static List<File> toFiles(Collection<Path> paths) {
        return paths.stream().map(Path::toFile).collect(Collectors.toList());
    }
}
