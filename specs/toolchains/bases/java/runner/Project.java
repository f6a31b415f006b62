package pipeline.runner;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One module of the build, as the build tool described it. */
final class Project {
    static final Path TREE = Paths.get("").toAbsolutePath();
    static final Path OWN = TREE.resolve(".pipeline");

    final String name;
    final Path repository;
    private final Properties model = new Properties();

    private Project(Path file, String deps) throws IOException {
        name = file.getFileName().toString().replace(".properties", "");
        repository = Paths.get(deps, ".m2", "repository");
        try (InputStream in = Files.newInputStream(file)) {
            model.load(in);
        }
        model.replaceAll((key, value) -> value.toString().replace("<tree>", TREE.toString()).replace("<deps>", deps));
    }

    /** In the order in which they are built. */
    static List<Project> loadAll(String deps) throws IOException {
        List<Project> projects = new ArrayList<>();
        for (Path file : filesUnder(OWN.resolve("model"), ".properties")) {
            projects.add(new Project(file, deps));
        }
        return projects;
    }

    static List<Path> filesUnder(Path folder, String ending) throws IOException {
        if (!Files.isDirectory(folder)) {
            return new ArrayList<>();
        }
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(file -> file.toString().endsWith(ending) && Files.isRegularFile(file))
                    .sorted()
                    .collect(Collectors.toList());
        }
    }

    String text(String key) {
        return model.getProperty(key, "");
    }

    List<String> list(String key) {
        return text(key).isEmpty() ? new ArrayList<>() : new ArrayList<>(Arrays.asList(text(key).split("\n")));
    }

    List<Path> paths(String key) {
        return list(key).stream().map(Paths::get).distinct().collect(Collectors.toList());
    }

    Map<String, String> withPrefix(String prefix) {
        Map<String, String> found = new TreeMap<>();
        model.stringPropertyNames().stream()
                .filter(key -> key.startsWith(prefix))
                .forEach(key -> found.put(key.substring(prefix.length()), text(key)));
        return found;
    }

    /** The names of its source sets, in the order in which they are compiled. */
    List<String> sets() {
        List<String> names = text("sets").isEmpty() ? Arrays.asList("main", "test") : list("sets");
        return names.stream().filter(set -> !text(set + ".output").isEmpty()).collect(Collectors.toList());
    }

    boolean runsTests() {
        return !text("run.folder").isEmpty() && Files.isDirectory(Paths.get(text("test.output")));
    }

    /** An id may start with the name of its module and a colon. */
    boolean hasTestClass(String id) {
        int start = id.lastIndexOf(':') + 1;
        return runsTests() && id.substring(0, start).equals(text("run.prefix"))
                && Files.exists(Paths.get(text("test.output"), id.substring(start).replace('.', '/') + ".class"));
    }
}
