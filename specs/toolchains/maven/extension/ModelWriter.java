package pipeline.extension;

import static pipeline.extension.Mojos.isSet;
import static pipeline.extension.Mojos.items;
import static pipeline.extension.Mojos.read;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.artifact.DependencyResolutionRequiredException;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.descriptor.PluginDescriptor;
import org.apache.maven.project.MavenProject;

/** Writes down how Maven configured the compiler and Surefire for each module, with every property resolved. */
@Named
@Singleton
public final class ModelWriter implements MojoExecutionListener {
    private final Map<File, Properties> modules = new LinkedHashMap<>();
    /** The hash of each class file as the compiler left it. */
    private final Map<Path, Integer> compiled = new TreeMap<>();

    @Override
    public void beforeMojoExecution(MojoExecutionEvent event) {
    }

    @Override
    public void afterExecutionFailure(MojoExecutionEvent event) {
    }

    @Override
    public synchronized void afterMojoExecutionSuccess(MojoExecutionEvent event) throws MojoExecutionException {
        MavenProject project = event.getProject();
        Properties model = modules.computeIfAbsent(project.getBasedir(), folder -> new Properties());
        String goal = event.getExecution().getArtifactId() + ":" + event.getExecution().getGoal();
        Object mojo = event.getMojo();
        try {
            if (goal.equals("maven-compiler-plugin:compile") && !isSet(mojo, "skipMain")) {
                describeCompiler(model, "main", event, project.getCompileClasspathElements());
            } else if (goal.equals("maven-compiler-plugin:testCompile") && !isSet(mojo, "skip")) {
                describeCompiler(model, "test", event, project.getTestClasspathElements());
            } else if (goal.equals("maven-surefire-plugin:test") && !model.containsKey("run.folder")) {
                describeSurefire(model, mojo, project);
                put(model, "rewritten", rewritten(project));
            } else {
                return;
            }
            put(model, "folder", project.getBasedir());
            save(model, fileOf(project, event.getSession()), event.getSession().getUserProperties());
        } catch (DependencyResolutionRequiredException | IOException error) {
            throw new MojoExecutionException("cannot describe the module", error);
        }
    }

    synchronized boolean hasTests(MavenProject project) {
        Path tests = Paths.get(project.getBuild().getTestOutputDirectory());
        return compiled.keySet().stream().anyMatch(file -> file.startsWith(tests))
                && modules.getOrDefault(project.getBasedir(), new Properties()).containsKey("run.folder");
    }

    synchronized void forget(MavenProject project, MavenSession session) throws IOException {
        if (modules.containsKey(project.getBasedir())) {
            Files.deleteIfExists(fileOf(project, session));
        }
    }

    /** A module may run the compiler several times, as for a jar of several releases. Each run is a source set. */
    private void describeCompiler(Properties model, String kind, MojoExecutionEvent event, List<String> classPath)
            throws IOException {
        Map<Path, Integer> hashes = CompilerModel.hashes(CompilerModel.output(event.getMojo()).toPath());
        // A further run may only process annotations, or find nothing to do.
        if (model.containsKey(kind + ".output") && compiled.entrySet().containsAll(hashes.entrySet())) {
            return;
        }
        String earlier = model.getProperty("sets", "");
        String set = model.containsKey(kind + ".output") ? kind + earlier.split("\n").length : kind;
        model.put("sets", (earlier + "\n" + set).trim());
        PluginDescriptor plugin = event.getExecution().getMojoDescriptor().getPluginDescriptor();
        putAll(model, set + ".", CompilerModel.describe(event.getMojo(), plugin, classPath));
        compiled.putAll(hashes);
    }

    private List<Path> rewritten(MavenProject project) throws IOException {
        List<Path> files = new ArrayList<>();
        for (Map.Entry<Path, Integer> each : compiled.entrySet()) {
            Path file = each.getKey();
            if (file.startsWith(project.getBuild().getDirectory()) && CompilerModel.hash(file) != each.getValue()) {
                files.add(file);
            }
        }
        return files;
    }

    private static void describeSurefire(Properties model, Object mojo, MavenProject project)
            throws DependencyResolutionRequiredException {
        if (isSet(mojo, "skip") || isSet(mojo, "skipTests") || isSet(mojo, "skipExec")) {
            return;
        }
        Object argLine = read(mojo, "argLine");
        String arguments = argLine == null ? "" : argLine.toString();
        for (String name : project.getProperties().stringPropertyNames()) {
            arguments = arguments.replace("@{" + name + "}", project.getProperties().getProperty(name));
        }
        List<Object> classPath = new ArrayList<>(project.getTestClasspathElements());
        classPath.addAll(items(read(mojo, "additionalClasspathElements")));
        Object folder = read(mojo, "workingDirectory");
        put(model, "run.folder", folder == null ? project.getBasedir() : folder);
        put(model, "run.arguments", (isSet(mojo, "enableAssertions") ? "-ea " : "") + arguments);
        put(model, "run.classpath", classPath);
        put(model, "run.groups", read(mojo, "groups"));
        put(model, "run.excludedGroups", read(mojo, "excludedGroups"));
        put(model, "run.property.basedir", project.getBasedir());
        putAll(model, "run.property.", read(mojo, "systemProperties"));
        putAll(model, "run.property.", read(mojo, "systemPropertyVariables"));
        putAll(model, "run.variable.", read(mojo, "environmentVariables"));
    }

    private Path fileOf(MavenProject project, MavenSession session) {
        int index = new ArrayList<>(modules.keySet()).indexOf(project.getBasedir());
        return Paths.get(session.getUserProperties().getProperty("pipeline.model"), String.format("%05d.properties", index));
    }

    private static void save(Properties model, Path file, Properties given) throws IOException {
        String tree = Files.createDirectories(file.getParent()).getParent().getParent().toString();
        Properties portable = new Properties();
        model.forEach((key, value) -> portable.put(
                key, value.toString().replace(tree, "<tree>").replace(given.getProperty("pipeline.deps"), "<deps>")));
        try (OutputStream out = Files.newOutputStream(file)) {
            portable.store(out, null);
        }
    }

    /** A list is stored one item a line. */
    private static void put(Properties model, String key, Object value) {
        List<String> lines = new ArrayList<>();
        items(value).stream().filter(item -> item != null).forEach(item -> lines.add(item.toString()));
        model.put(key, String.join("\n", lines));
    }

    private static void putAll(Properties model, String prefix, Object map) {
        if (map instanceof Map) {
            ((Map<?, ?>) map).forEach((key, value) -> put(model, prefix + key, value));
        }
    }
}
