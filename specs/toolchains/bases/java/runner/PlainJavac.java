package pipeline.runner;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.StringWriter;
import java.net.URI;
import java.nio.charset.Charset;
import java.nio.file.Path;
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

/** Compiles in memory, with no processor. */
final class PlainJavac implements SourceSet.Compiler {
    static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();

    private final List<String> options;
    private final StandardJavaFileManager files;
    private final JavaFileManager withPlatform;

    PlainJavac(Project project, String set) throws IOException {
        options = Options.of(project, set);
        options.removeIf(option -> option.startsWith("-A") || option.startsWith("-proc:"));
        options.add("-proc:none");
        files = open(project.text(set + ".encoding"), project.paths(set + ".classpath"));
        withPlatform = Release.keepOpen(options, files);
    }

    static StandardJavaFileManager open(String encoding, List<Path> classPath) throws IOException {
        StandardJavaFileManager files =
                COMPILER.getStandardFileManager(null, Locale.ROOT, encoding.isEmpty() ? null : Charset.forName(encoding));
        files.setLocation(StandardLocation.SOURCE_PATH, Collections.emptyList());
        files.setLocation(StandardLocation.CLASS_PATH, toFiles(classPath));
        return files;
    }

    @Override
    public Map<String, byte[]> compile(Collection<Path> sources) throws SourceSet.Errors {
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
            throw new SourceSet.Errors(messages.toString(), true);
        }
        return compiled;
    }

    static List<File> toFiles(Collection<Path> paths) {
        return paths.stream().map(Path::toFile).collect(Collectors.toList());
    }
}
