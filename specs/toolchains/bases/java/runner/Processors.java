package pipeline.runner;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The annotation processors and compiler plugins of a source set. Only those of libraries are ever loaded. */
final class Processors {
    private static final String SERVICE = "META-INF/services/javax.annotation.processing.Processor";
    private static final Map<List<Path>, ClassLoader> LOADED = new HashMap<>();

    /** Empty if they are looked for on the class path. */
    final List<Path> ownPath;
    final boolean areUsed;
    /** Whether the project itself builds one, which an edit could change. */
    final boolean areOfProject;
    private final List<Path> jars;

    Processors(Project project, String set) throws IOException {
        List<String> options = project.list(set + ".options");
        ownPath = project.paths(set + ".processorpath");
        List<Path> path = ownPath.isEmpty() ? project.paths(set + ".classpath") : ownPath;
        jars = new ArrayList<>(path);
        jars.removeIf(entry -> !Files.isRegularFile(entry));
        boolean isOn = !options.contains("-proc:none");
        areOfProject = isOn && (path.stream().anyMatch(folder -> Files.exists(folder.resolve(SERVICE)))
                || ownPath.stream().anyMatch(entry -> entry.startsWith(Project.TREE)));
        try (URLClassLoader libraries = open()) {
            boolean isFound = libraries.findResource(SERVICE) != null || options.contains("-processor");
            boolean hasPlugin = options.stream().anyMatch(option -> option.startsWith("-Xplugin"));
            areUsed = hasPlugin || isOn && isFound && !areOfProject;
        }
    }

    URLClassLoader open() throws IOException {
        return new URLClassLoader(urls(jars), PlainJavac.COMPILER.getClass().getClassLoader());
    }

    /** Loading them takes longer than compiling a file. The compiler cannot close this loader. */
    ClassLoader keptOpen() throws IOException {
        if (!LOADED.containsKey(jars)) {
            LOADED.put(jars, new ClassLoader(open()) { });
        }
        return LOADED.get(jars);
    }

    static URL[] urls(List<Path> paths) throws IOException {
        URL[] urls = new URL[paths.size()];
        for (int index = 0; index < urls.length; index++) {
            urls[index] = paths.get(index).toUri().toURL();
        }
        return urls;
    }
}
