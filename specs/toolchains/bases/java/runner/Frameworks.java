package pipeline.runner;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;

/** Works out which test framework a module uses, and compiles our adapter for it. */
public final class Frameworks {
    private static final Path RUNNER = Project.OWN.resolve("runner");

    private Frameworks() {
    }

    public static void main(String[] arguments) throws IOException {
        for (Project project : Project.loadAll(arguments[0])) {
            if (project.runsTests() && adapter(project) != null) {
                Path classes = Files.createTempDirectory("adapter");
                List<Path> classPath = libraries(project);
                classPath.add(RUNNER);
                List<String> options = new ArrayList<>(Arrays.asList("-nowarn", "-proc:none", "-cp", join(classPath),
                        "-d", classes.toString(), Paths.get(arguments[1], adapter(project) + ".java").toString()));
                if (adapter(project).equals("TestNgAdapter") && hasJUnit4(classPath)) {
                    options.add(Paths.get(arguments[1], "JUnit4Adapter.java").toString());
                }
                if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options.toArray(new String[0])) == 0) {
                    pack(harness(project), RUNNER, classes);
                }
            }
        }
    }

    /** The JVM archives classes only from jars. */
    private static void pack(Path jar, Path... folders) throws IOException {
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
            for (Path folder : folders) {
                for (Path file : Project.filesUnder(folder, ".class")) {
                    out.putNextEntry(new JarEntry(folder.relativize(file).toString()));
                    Files.copy(file, out);
                }
            }
        }
    }

    /** Null if the module uses no framework that has an adapter. Where the model does not say, Surefire chooses. */
    static String adapter(Project project) {
        if (!project.text("run.adapter").isEmpty()) {
            return project.text("run.adapter");
        }
        List<Path> classPath = project.paths("run.classpath");
        boolean providerDownloaded =
                Files.isDirectory(project.repository.resolve("org/apache/maven/surefire/surefire-junit-platform"));
        if (providerDownloaded && version(classPath, "junit-platform-commons").isPresent()) {
            return "PlatformAdapter";
        }
        if (version(classPath, "testng").isPresent()) {
            return "TestNgAdapter";
        }
        return hasJUnit4(classPath) ? "JUnit4Adapter" : null;
    }

    private static boolean hasJUnit4(List<Path> classPath) {
        return version(classPath, "junit").filter(version -> version.startsWith("4")).isPresent();
    }

    /** Our classes with the module's adapter. */
    static Path harness(Project project) {
        return Project.OWN.resolve(project.name + ".jar");
    }

    /** The project's own folders of classes, which are loaded anew for each test. */
    static List<Path> folders(Project project) {
        return project.paths("run.classpath").stream().filter(Files::isDirectory).collect(Collectors.toList());
    }

    /** The jars of the test class path, those that Surefire adds to it, and our own classes. */
    static List<Path> libraries(Project project) throws IOException {
        List<Path> jars = project.paths("run.classpath");
        jars.removeIf(path -> !Files.isRegularFile(path));
        if ("PlatformAdapter".equals(adapter(project))) {
            Optional<String> platform = version(jars, "junit-platform-commons");
            Optional<String> jupiter = version(jars, "junit-jupiter-api");
            boolean hasEngine = version(jars, "junit-platform-engine").isPresent();
            add(jars, project.repository.resolve("org/junit/platform/junit-platform-launcher"), platform);
            add(jars, project.repository.resolve("org/junit/platform/junit-platform-engine"), platform);
            add(jars, project.repository.resolve("org/junit/jupiter/junit-jupiter-engine"), jupiter);
            if (!hasEngine && version(jars, "junit").isPresent()) {
                add(jars, project.repository.resolve("org/junit/vintage/junit-vintage-engine"), jupiter);
            }
        }
        jars.add(harness(project));
        return jars;
    }

    /** Adds an artifact that is missing: at the wanted version if Surefire downloaded that, else at another. */
    private static void add(List<Path> jars, Path artifact, Optional<String> wanted) throws IOException {
        if (wanted.isPresent() && !version(jars, artifact.getFileName().toString()).isPresent()) {
            List<Path> downloaded = Project.filesUnder(artifact.resolve(wanted.get()), ".jar");
            downloaded.addAll(Project.filesUnder(artifact, ".jar"));
            downloaded.stream().findFirst().ifPresent(jars::add);
        }
    }

    private static Optional<String> version(List<Path> classPath, String artifact) {
        return classPath.stream()
                .filter(jar -> jar.getNameCount() > 2 && jar.getParent().getParent().endsWith(artifact))
                .map(jar -> jar.getParent().getFileName().toString())
                .findFirst();
    }

    static String join(List<Path> paths) {
        List<String> texts = new ArrayList<>();
        paths.forEach(path -> texts.add(path.toString()));
        return String.join(File.pathSeparator, texts);
    }
}
