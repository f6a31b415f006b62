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
            if (project.runsTests() && !Project.filesUnder(Paths.get(project.text("test.output")), ".class").isEmpty()) {
                require(Files.exists(Frameworks.harness(project)), "its tests use neither JUnit 4 nor the JUnit Platform");
            }
            if (!project.text("main.output").isEmpty()) {
                checkCompiler(project);
            }
        }
    }

    /** Equal bytes rule out any processor, weaver or other compiler that we would not run. */
    private static void checkCompiler(Project project) throws IOException {
        require(project.paths("main.generated").stream().allMatch(Check::holdsNoSources),
                "an annotation processor generates sources");
        require(!project.text("main.options").contains("-Xplugin"), "the build uses a compiler plugin");
        SourceSet set = new SourceSet(project, "main");
        require(!set.classes.isEmpty() || Project.filesUnder(set.output, ".class").size() <= 1,
                "its classes do not name their source files");
        if (set.classes.isEmpty()) {
            return;
        }
        try {
            for (Map.Entry<String, byte[]> compiled : set.compile(set.classes.keySet()).entrySet()) {
                Path file = set.fileOf(compiled.getKey());
                require(compiled.getKey().endsWith("package-info")
                        || Files.exists(file) && Arrays.equals(Files.readAllBytes(file), compiled.getValue()),
                        "plain javac does not give the same " + file.getFileName() + " as the build");
            }
        } catch (SourceSet.Errors | IllegalArgumentException error) {
            require(false, "plain javac cannot compile it: " + error.getMessage().split("\n")[0]);
        }
    }

    private static boolean holdsNoSources(Path folder) {
        try {
            return Project.filesUnder(folder, ".java").isEmpty();
        } catch (IOException error) {
            return false;
        }
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            System.err.println(otherwise);
            System.exit(1);
        }
    }
}
