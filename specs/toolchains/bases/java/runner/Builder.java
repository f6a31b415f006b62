package pipeline.runner;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Compiles edited files into the build's own output folders, with every file that could see the edit. */
final class Builder {
    private static final Pattern MODULE = Pattern.compile("(|.*?/)src/(main/|test/)?java/");

    private final List<SourceSet> sets = new ArrayList<>();
    private final Set<Path> modules = new HashSet<>();
    /** The class files that a plugin changes after they are compiled. */
    private final Set<Path> rewritten = new HashSet<>();
    /** What each overwritten class file held; null for one that did not exist. */
    private final Map<Path, byte[]> originals = new HashMap<>();
    private final Map<String, List<String>> subtypes = new HashMap<>();
    /** The names of the changed members, by class. A change to a class counts for its subtypes too. */
    private final Map<String, Set<String>> changes = new HashMap<>();

    Builder(List<Project> projects) throws IOException {
        for (Project project : projects) {
            sets.addAll(SourceSet.allOf(project));
            modules.addAll(project.paths("folder"));
            rewritten.addAll(project.paths("rewritten"));
        }
        sets.forEach(set -> set.classes.values().forEach(classes -> classes.forEach(each -> each.supertypes.forEach(
                supertype -> subtypes.computeIfAbsent(supertype, key -> new ArrayList<>()).add(each.name)))));
    }

    boolean canBuild(Path edited) {
        if (!edited.toString().endsWith(".java")) {
            return false;
        }
        if (sets.stream().noneMatch(set -> set.isUnderRoot(edited))) {
            return isOutsideBuild(edited);
        }
        return !edited.endsWith("module-info.java") && Files.isRegularFile(edited);
    }

    /** In a module that is set aside or is not needed, or in a project that the build does not list. */
    private boolean isOutsideBuild(Path source) {
        Matcher module = MODULE.matcher(Project.TREE.relativize(source).toString());
        return module.lookingAt() && !modules.contains(Project.TREE.resolve(module.group(1)));
    }

    /**
     * `edited` are all the files that differ from the tree as first built. Gives false if the build tool must judge.
     */
    boolean build(List<Path> edited) throws IOException, SourceSet.Errors {
        for (Map.Entry<Path, byte[]> original : originals.entrySet()) {
            write(original.getKey(), original.getValue());
        }
        originals.clear();
        changes.clear();
        for (SourceSet set : sets) {
            Set<Path> sources = new TreeSet<>();
            edited.stream().filter(set::holds).forEach(sources::add);
            boolean isEdited = !sources.isEmpty();
            sources.addAll(affected(set));
            // What a processor generates may depend on any declaration that it can see.
            if (set.generatesSources && (isEdited || !changes.isEmpty())) {
                sources.addAll(set.classes.keySet());
            }
            // Recompiling a dependent can change its own constants, so this repeats until nothing is added.
            for (boolean grew = !sources.isEmpty(); grew; grew = sources.addAll(affected(set))) {
                if (touchesRewritten(set, sources)) {
                    return false;
                }
                try {
                    compileWithUsed(set, sources, edited);
                } catch (SourceSet.Errors errors) {
                    // A source set without edits may need more than the compiler that we run.
                    if (isEdited && errors.areSure) {
                        throw errors;
                    }
                    return false;
                }
            }
        }
        return true;
    }

    private boolean touchesRewritten(SourceSet set, Set<Path> sources) {
        return sources.stream().flatMap(source -> set.classes.getOrDefault(source, Collections.emptyList()).stream())
                .anyMatch(each -> rewritten.contains(set.fileOf(each.name)));
    }

    /** The compiler also takes a new file that the set leaves to a later one, if one of its own files uses it. */
    private void compileWithUsed(SourceSet set, Set<Path> sources, List<Path> edited) throws IOException, SourceSet.Errors {
        try {
            compile(set, sources);
        } catch (SourceSet.Errors errors) {
            Set<Path> withNew = new TreeSet<>(sources);
            edited.stream().filter(set::leavesNewFile).forEach(withNew::add);
            if (withNew.equals(sources)) {
                throw errors;
            }
            try {
                compile(set, withNew);
            } catch (SourceSet.Errors again) {
                throw new SourceSet.Errors(again.getMessage(), false);
            }
        }
    }

    private void compile(SourceSet set, Set<Path> sources) throws IOException, SourceSet.Errors {
        Map<String, byte[]> compiled = set.compile(sources);
        for (Path source : sources) {
            for (ClassFile before : set.classes.getOrDefault(source, Collections.emptyList())) {
                byte[] after = compiled.get(before.name);
                // Anonymous and local classes are renumbered by any edit, and no other file can name them.
                if (!before.name.matches(".*\\$\\d.*") && !before.name.endsWith("package-info")) {
                    noteChanges(before.name, before.changesIn(after == null ? null : new ClassFile(after)));
                }
                compiled.putIfAbsent(before.name, null);
            }
        }
        for (Map.Entry<String, byte[]> each : compiled.entrySet()) {
            Path file = set.fileOf(each.getKey());
            if (!originals.containsKey(file)) {
                originals.put(file, Files.exists(file) ? Files.readAllBytes(file) : null);
            }
            write(file, each.getValue());
        }
    }

    private void noteChanges(String type, Set<String> members) {
        if (!members.isEmpty() && changes.computeIfAbsent(type, key -> new HashSet<>()).addAll(members)) {
            subtypes.getOrDefault(type, Collections.emptyList()).forEach(subtype -> noteChanges(subtype, members));
        }
    }

    private Set<Path> affected(SourceSet set) {
        Set<Path> sources = new TreeSet<>();
        if (!changes.isEmpty()) {
            set.classes.forEach((source, classes) -> {
                if (classes.stream().anyMatch(this::seesChange)) {
                    sources.add(source);
                }
            });
        }
        return sources;
    }

    private boolean seesChange(ClassFile user) {
        return changes.containsKey(user.name) || changes.entrySet().stream().anyMatch(change ->
                user.mentions.contains(change.getKey())
                && (change.getValue().contains(ClassFile.ANYTHING)
                        || !Collections.disjoint(change.getValue(), user.mentions)));
    }

    private static void write(Path file, byte[] bytes) throws IOException {
        if (bytes == null) {
            Files.deleteIfExists(file);
        } else if (!Files.exists(file) || !Arrays.equals(Files.readAllBytes(file), bytes)) {
            Files.createDirectories(file.getParent());
            Files.write(file, bytes);
        }
    }
}
