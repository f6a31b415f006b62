package pipeline.runner;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** The results of one request, as a line of JSON. */
public final class Answer {
    private static final int LONGEST_TEXT = 4000;
    private static final int LONGEST_LOG = 64000;

    private final Set<String> passed = new TreeSet<>();
    private final List<String> failures = new ArrayList<>();
    private final StringBuilder log = new StringBuilder();
    private final String testClass;

    Answer(String testClass) {
        this.testClass = testClass;
    }

    /** Parameters are left out of an id, as each runner spells them in its own way. */
    private String id(String method) {
        return testClass + "#" + (method == null ? "" : method.replaceFirst("(?s)[(\\[{ ].*", ""));
    }

    public synchronized void pass(String method) {
        passed.add(quote(id(method)));
    }

    /** `method` is null for a failure outside any test. */
    public synchronized void fail(String method, Throwable thrown) {
        StringWriter trace = new StringWriter();
        thrown.printStackTrace(new PrintWriter(trace));
        String frames = trace.toString().replaceAll("(?m)^\\s+at (\\S+/)?org\\.junit\\.(platform|runners).*\n", "");
        String message = thrown.getMessage() == null ? "" : thrown.getMessage();
        // As in Surefire's reports, this is the start of the exception's text, which is usually its class.
        String kind = trace.toString().split("[:\\s]", 2)[0];
        failures.add("{\"test\":" + quote(id(method)) + ",\"kind\":" + quote(kind)
                + ",\"message\":" + quote(shorten(message)) + ",\"trace\":" + quote(shorten(frames)) + "}");
        if (log.length() < LONGEST_LOG) {
            log.append("FAILED ").append(id(method)).append('\n').append(shorten(frames)).append('\n');
        }
    }

    synchronized String toJson(double seconds, String printed) {
        String summary = testClass + ": " + passed.size() + " passed, " + failures.size() + " failed\n";
        return "{\"passed\":" + passed + ",\"failures\":" + failures + ",\"seconds\":" + seconds
                + ",\"log\":" + quote(printed + log + summary) + "}";
    }

    static String breakdown(String kind, String log) {
        return "{\"breakdown\":\"" + kind + "\",\"log\":" + quote(log + "\n") + "}";
    }

    private static String shorten(String text) {
        return text.length() > LONGEST_TEXT ? text.substring(0, LONGEST_TEXT) : text;
    }

    /** A surrogate without its partner is not valid in JSON. */
    private static String quote(String text) {
        StringBuilder json = new StringBuilder("\"");
        text.codePoints().forEach(point -> {
            if (point == '"' || point == '\\') {
                json.append('\\').appendCodePoint(point);
            } else if (point < ' ') {
                json.append(point < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(point));
            } else {
                json.appendCodePoint(Character.getType(point) == Character.SURROGATE ? '?' : point);
            }
        });
        return json.append('"').toString();
    }
}
