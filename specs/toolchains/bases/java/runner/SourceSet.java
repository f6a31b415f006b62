package pipeline.runner;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The sources that one run of the compiler takes, and a compiler set up as the build set it up. */
final class SourceSet {
    final Path output;
    final boolean isOfTests;
    /** Whether its processors write production code, so that it must be compiled whole. */
    final boolean generatesSources;
    /** Why we cannot compile it as the build does, or null. */
    final String obstacle;
    /** The classes that the build compiled, by source file. */
    final Map<Path, List<ClassFile>> classes = new TreeMap<>();
    private final List<Path> roots;
    private final List<Path> generated;
    private final Pattern includes;
    private final Pattern excludes;
    /** They overwrite this one's classes. */
    private final List<SourceSet> laterSets;
    private final Compiler compiler;

    /** Gives each class file's bytes by the class's name with slashes, and leaves the build's output alone. */
    interface Compiler {
        Map<String, byte[]> compile(Collection<Path> sources) throws Errors, IOException;
    }

    /** The compiler's messages. */
    static final class Errors extends Exception {
        private static final long serialVersionUID = 1L;

        /** Whether the build tool would fail too. */
        final boolean areSure;

        Errors(String messages, boolean areSure) {
            super(messages.replace(Project.TREE + File.separator, ""));
            this.areSure = areSure;
        }
    }

    private SourceSet(Project project, String set, List<SourceSet> later) throws IOException {
        output = Paths.get(project.text(set + ".output"));
        isOfTests = set.startsWith("test");
        roots = project.paths(set + ".roots");
        generated = project.paths(set + ".generated");
        roots.addAll(generated);
        includes = anyOf(project.list(set + ".includes"), ".*");
        excludes = anyOf(project.list(set + ".excludes"), "");
        laterSets = later.stream().filter(other -> other.output.equals(output)).collect(Collectors.toList());
        readClasses(project.sets().stream().filter(any -> output.equals(Paths.get(project.text(any + ".output"))))
                .findFirst().get().equals(set));
        boolean hasGenerated = classes.keySet().stream().anyMatch(this::isGenerated);
        generatesSources = hasGenerated && !isOfTests;
        Processors processors = new Processors(project, set);
        String other = project.text(set + ".compiler");
        boolean isErrorProne = other.equals(ErrorProneJavac.ID);
        if (!other.isEmpty() && !isErrorProne && !isOfTests) {
            obstacle = "the build uses the compiler " + other;
        } else if (hasGenerated && processors.areOfProject) {
            obstacle = "the project builds an annotation processor that generates its sources";
        } else {
            obstacle = null;
        }
        boolean isPlain = !isErrorProne && !processors.areUsed;
        compiler = isPlain ? new PlainJavac(project, set) : new ProcessingJavac(project, set, processors, generatesSources);
    }

    static List<SourceSet> allOf(Project project) throws IOException {
        List<String> names = project.sets();
        List<SourceSet> sets = new ArrayList<>();
        for (int index = names.size() - 1; index >= 0; index--) {
            sets.add(0, new SourceSet(project, names.get(index), sets));
        }
        return sets;
    }

    /** The compiler also takes an excluded file that another one uses. The first set of an output gets those. */
    private void readClasses(boolean isFirst) throws IOException {
        for (Path file : Project.filesUnder(output, ".class")) {
            ClassFile parsed = new ClassFile(Files.readAllBytes(file));
            // The classes for other releases are in folders under the same output.
            if (file.equals(fileOf(parsed.name)) && !file.endsWith("module-info.class")) {
                roots.stream()
                        .map(root -> root.resolve(parsed.source))
                        .filter(Files::isRegularFile)
                        .filter(source -> holds(source) || isFirst && !isTakenLater(source))
                        .findFirst()
                        .ifPresent(source -> classes.computeIfAbsent(source, key -> new ArrayList<>()).add(parsed));
            }
        }
    }

    /** The patterns are Ant's. */
    private static Pattern anyOf(List<String> patterns, String otherwise) {
        return Pattern.compile(patterns.isEmpty() ? otherwise : patterns.stream()
                .map(pattern -> pattern.trim().replace('\\', '/').replaceFirst("/$", "/**")
                        .replaceAll("[^\\w/*?]", "\\\\$0").replace("?", "[^/]")
                        .replace("**/", "(.+/)?").replace("**", ".{0,}").replace("*", "[^/]*"))
                .collect(Collectors.joining("|")));
    }

    boolean isUnderRoot(Path source) {
        return roots.stream().anyMatch(source::startsWith);
    }

    boolean holds(Path source) {
        boolean isTaken = roots.stream().filter(source::startsWith).map(root -> root.relativize(source).toString())
                .anyMatch(path -> includes.matcher(path).matches() && !excludes.matcher(path).matches());
        return classes.containsKey(source) || isTaken && !isTakenLater(source);
    }

    /** Whether a file that the build has not seen is under its roots, and belongs to a later set. */
    boolean leavesNewFile(Path source) {
        return isUnderRoot(source) && isTakenLater(source)
                && laterSets.stream().noneMatch(later -> later.classes.containsKey(source));
    }

    private boolean isTakenLater(Path source) {
        return laterSets.stream().anyMatch(later -> later.holds(source));
    }

    private boolean isGenerated(Path source) {
        return generated.stream().anyMatch(source::startsWith);
    }

    Path fileOf(String className) {
        return output.resolve(className + ".class");
    }

    Map<String, byte[]> compile(Collection<Path> sources) throws Errors, IOException {
        List<Path> written = new ArrayList<>(sources);
        written.removeIf(source -> generatesSources && isGenerated(source));
        return compiler.compile(written);
    }
}
