package pipeline.extension;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.artifact.DependencyResolutionRequiredException;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.project.MavenProject;

/** Writes down how Maven configured the compiler and Surefire for each module, with every property resolved. */
@Named
@Singleton
public final class ModelWriter implements MojoExecutionListener {
    private final Map<File, Properties> modules = new LinkedHashMap<>();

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
            if (goal.equals("maven-compiler-plugin:compile") && !model.containsKey("main.output")) {
                describeCompiler(model, "main", mojo, project.getCompileClasspathElements());
            } else if (goal.equals("maven-compiler-plugin:testCompile") && !model.containsKey("test.output")) {
                describeCompiler(model, "test", mojo, project.getTestClasspathElements());
            } else if (goal.equals("maven-surefire-plugin:test") && !model.containsKey("run.folder")) {
                describeSurefire(model, mojo, project);
            } else {
                return;
            }
        } catch (DependencyResolutionRequiredException error) {
            throw new MojoExecutionException("the class path is not resolved", error);
        }
        save(model, new ArrayList<>(modules.keySet()).indexOf(project.getBasedir()), event);
    }

    private static void describeCompiler(Properties model, String set, Object mojo, List<String> classPath) {
        List<Object> options = new ArrayList<>();
        Object release = first(mojo, "testRelease", "release");
        if (release != null) {
            options.addAll(Arrays.asList("--release", release));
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
        options.add(first(mojo, "testCompilerArgument", "compilerArgument"));
        options.addAll(items(read(mojo, "compilerArgs")));
        put(model, set + ".options", options);
        put(model, set + ".encoding", read(mojo, "encoding"));
        put(model, set + ".roots", read(mojo, "compileSourceRoots"));
        put(model, set + ".output", read(mojo, "outputDirectory"));
        put(model, set + ".generated", first(mojo, "generatedTestSourcesDirectory", "generatedSourcesDirectory"));
        put(model, set + ".classpath", classPath);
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
        put(model, "run.property.basedir", project.getBasedir());
        putAll(model, "run.property.", read(mojo, "systemProperties"));
        putAll(model, "run.property.", read(mojo, "systemPropertyVariables"));
        putAll(model, "run.variable.", read(mojo, "environmentVariables"));
    }

    private static void save(Properties model, int index, MojoExecutionEvent event) {
        Properties given = event.getSession().getUserProperties();
        Path folder = Paths.get(given.getProperty("pipeline.model"));
        String tree = folder.getParent().getParent().toString();
        Properties portable = new Properties();
        model.forEach((key, value) -> portable.put(
                key, value.toString().replace(tree, "<tree>").replace(given.getProperty("pipeline.deps"), "<deps>")));
        try (OutputStream out = Files.newOutputStream(
                Files.createDirectories(folder).resolve(String.format("%05d.properties", index)))) {
            portable.store(out, null);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static void option(List<Object> options, String name, Object value) {
        if (value != null) {
            options.addAll(Arrays.asList(name, value));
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

    private static List<Object> items(Object value) {
        if (value instanceof Collection) {
            return new ArrayList<>((Collection<?>) value);
        }
        return value instanceof Object[] ? Arrays.asList((Object[]) value) : Arrays.asList(value);
    }

    private static boolean isSet(Object mojo, String name) {
        return Boolean.TRUE.equals(read(mojo, name));
    }

    private static Object first(Object mojo, String preferred, String other) {
        return read(mojo, preferred) != null ? read(mojo, preferred) : read(mojo, other);
    }

    /** Null for an empty value, and for a parameter that this version of the plugin lacks. */
    private static Object read(Object mojo, String name) {
        for (Class<?> type = mojo.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    try {
                        return "".equals(field.get(mojo)) ? null : field.get(mojo);
                    } catch (IllegalAccessException error) {
                        throw new IllegalStateException(error);
                    }
                }
            }
        }
        return null;
    }
}
