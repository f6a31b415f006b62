package pipeline.runner;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Notes in the trace which test method is running. It does nothing in a tree without probes. */
final class Markers {
    /** The name that stands for all the methods of a class. */
    private static final String ALL = "";
    private static final String FILE = System.getenv("PIPELINE_TRACE");

    /** `Trace.turnTo` of each traced source root. */
    private final List<Method> traces = new ArrayList<>();
    private final OutputStream out;
    private String current = ALL;
    private int depth;
    private boolean overlaps;

    Markers(List<File> folders, ClassLoader loader) throws IOException, ReflectiveOperationException {
        for (File folder : folders) {
            String[] packages = folder.list((parent, name) -> name.startsWith("pipelinetrace")
                    && new File(parent, name + "/Trace.class").isFile());
            for (String name : packages == null || FILE == null ? new String[0] : packages) {
                // A user's own language file may have probes that cannot tell methods apart.
                Method[] methods = loader.loadClass(name + ".Trace").getMethods();
                Arrays.stream(methods).filter(method -> method.getName().equals("turnTo")).forEach(traces::add);
            }
        }
        // It stays open, since a test's security manager may forbid opening it.
        out = traces.isEmpty() ? null : new FileOutputStream(FILE, true);
    }

    /** A method starts again for each of its rows. Once two methods run at a time, none can be told apart. */
    synchronized void start(String test) {
        overlaps |= depth > 0 && !test.equals(current);
        depth++;
        turnTo(overlaps || test.chars().anyMatch(Character::isISOControl) ? ALL : test);
    }

    synchronized void finish() {
        depth = Math.max(depth - 1, 0);
        if (depth == 0) {
            turnTo(ALL);
        }
    }

    /** Writes the lines that still wait. */
    synchronized void close() throws IOException {
        write(ALL);
        if (out != null) {
            out.close();
        }
    }

    private void turnTo(String test) {
        if (!test.equals(current)) {
            write(test);
        }
    }

    private void write(String test) {
        current = test;
        if (out == null) {
            return;
        }
        try {
            StringBuilder lines = new StringBuilder();
            for (Method trace : traces) {
                lines.append(trace.invoke(null, test));
            }
            out.write((lines + "@" + test + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException | ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }
}
