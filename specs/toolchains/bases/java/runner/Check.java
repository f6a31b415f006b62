package pipeline.runner;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Fails, with the reason as its last line, if the resident runner cannot stand in for the build tool here. */
public final class Check {
    private Check() {
    }

    public static void main(String[] arguments) throws IOException {
        List<Project> projects = Project.loadAll(arguments[0]);
        projects.forEach(project -> require(project.text("obstacle").isEmpty(), project.text("obstacle")));
        require(projects.stream().anyMatch(Project::runsTests), "no module was seen to run tests");
        for (Project project : projects) {
            require(!hasTestClasses(project) || Files.exists(Frameworks.harness(project)),
                    "its tests use none of JUnit 4, the JUnit Platform and TestNG");
            List<SourceSet> sets = SourceSet.allOf(project);
            sets.forEach(set -> require(set.obstacle == null, set.obstacle));
            sets.removeIf(set -> set.isOfTests);
            for (SourceSet set : sets) {
                require(sets.stream().anyMatch(any -> !any.classes.isEmpty())
                        || Project.filesUnder(set.output, ".class").size() <= 1,
                        "its classes do not name their source files");
                checkCompiler(set, project.paths("rewritten"));
            }
        }
    }

    /** A module may have only helpers or benchmarks among its tests' sources. */
    private static boolean hasTestClasses(Project project) throws IOException {
        return project.runsTests() && Project.filesUnder(Paths.get(project.text("test.output")), ".class").stream()
                .anyMatch(file -> file.getFileName().toString().matches("Test.*|.*(Tests?|TestCase|Spec)\\.class"));
    }

    /** Equal bytes rule out any processor, weaver or other compiler that we would not run. */
    private static void checkCompiler(SourceSet set, List<Path> rewritten) throws IOException {
        set.classes.values().forEach(classes -> classes.forEach(each -> require(!rewritten.contains(set.fileOf(each.name)),
                "a plugin rewrites " + set.fileOf(each.name).getFileName() + " after it is compiled")));
        if (set.classes.isEmpty()) {
            return;
        }
        try {
            Map<String, byte[]> compiled = set.compile(set.classes.keySet());
            set.classes.values().forEach(classes -> classes.forEach(each -> compiled.putIfAbsent(each.name, null)));
            for (Map.Entry<String, byte[]> each : compiled.entrySet()) {
                Path file = set.fileOf(each.getKey());
                require(each.getKey().endsWith("package-info")
                        || Files.exists(file) && Arrays.equals(Files.readAllBytes(file), each.getValue()),
                        "plain javac does not give the same " + file.getFileName() + " as the build");
            }
        } catch (SourceSet.Errors | IllegalArgumentException error) {
            require(false, "plain javac cannot compile it: " + error.getMessage().split("\n")[0]);
        }
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            System.err.println(otherwise);
            System.exit(1);
        }
    }
}
