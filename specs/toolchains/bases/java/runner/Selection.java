package pipeline.runner;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What a request asks of one test class. */
public final class Selection {
    /** The class's part of an id. */
    final String id;
    private final Mode mode;
    private final Set<String> methods = new LinkedHashSet<>();
    private boolean isWhole;

    /** One name as the build tool takes it, or a list: up to its first failure, or all of it. */
    enum Mode { NAMED, FIRST, ALL }

    private Selection(String id, Mode mode) {
        this.id = id;
        this.mode = mode;
    }

    static List<Selection> of(List<String> names, Mode mode) {
        Map<String, Selection> byClass = new LinkedHashMap<>();
        for (String name : names) {
            String[] parts = name.split("#", 2);
            Selection selection = byClass.computeIfAbsent(parts[0], id -> new Selection(id, mode));
            if (parts.length == 1) {
                selection.isWhole = true;
            } else {
                selection.methods.add(parts[1]);
            }
        }
        return new ArrayList<>(byClass.values());
    }

    String className() {
        return id.substring(id.lastIndexOf(':') + 1);
    }

    public boolean isWhole() {
        return isWhole;
    }

    /** In the order in which they were asked for. */
    public List<String> methods() {
        return new ArrayList<>(methods);
    }

    public boolean has(String method) {
        return isWhole || methods.contains(Answer.withoutParameters(method));
    }

    /** A list must also run the methods that Surefire does not run by name, such as those of a nested class. */
    public boolean isOfList() {
        return mode != Mode.NAMED;
    }

    public boolean stopsAtFailure() {
        return mode == Mode.FIRST;
    }
}
