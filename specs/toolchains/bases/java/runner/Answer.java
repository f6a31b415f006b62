package pipeline.runner;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The results of one request in one JVM. */
public final class Answer {
    private static final int LONGEST_TEXT = 4000;
    private static final int LONGEST_LOG = 64000;
    private static final Pattern PARAMETERS = Pattern.compile("(?s)[(\\[{ ].*");
    private static final Pattern FRAMEWORK_FRAME =
            Pattern.compile("(?m)^\\s+at (\\S+/)?org\\.junit\\.(platform|runners).*\n");
    /** It tells that a set-up failed, so it stays however long the trace is. */
    private static final Pattern SET_UP_FRAME =
            Pattern.compile("\n\\s+at org\\.testng\\.\\S+\\.invokeConfigurationMethod\\(.*");

    private final Set<String> passed = new TreeSet<>();
    private final List<String> failures = new ArrayList<>();
    private final StringBuilder log = new StringBuilder();
    private final Markers markers;
    private String testClass;

    Answer(Markers markers) {
        this.markers = markers;
    }

    synchronized void turnTo(Selection selection) {
        testClass = selection.id;
    }

    /** Parameters are left out of an id, as each runner spells them in its own way. */
    static String withoutParameters(String method) {
        return method == null ? "" : PARAMETERS.matcher(method).replaceFirst("");
    }

    private synchronized String id(String method) {
        return testClass + "#" + withoutParameters(method);
    }

    public void start(String method) {
        markers.start(id(method));
    }

    /** Follows each `start`, whatever the result. */
    public void finish() {
        markers.finish();
    }

    public synchronized boolean hasFailure() {
        return !failures.isEmpty();
    }

    public synchronized void pass(String method) {
        passed.add(quote(id(method)));
    }

    /** `method` is null for a failure outside any test. */
    public synchronized void fail(String method, Throwable thrown) {
        StringWriter trace = new StringWriter();
        thrown.printStackTrace(new PrintWriter(trace));
        String frames = FRAMEWORK_FRAME.matcher(trace.toString()).replaceAll("");
        String message = thrown.getMessage() == null ? "" : thrown.getMessage();
        // As in Surefire's reports, this is the start of the exception's text, which is usually its class.
        String kind = trace.toString().split("[:\\s]", 2)[0];
        failures.add("{\"test\":" + quote(id(method)) + ",\"kind\":" + quote(kind)
                + ",\"message\":" + quote(shorten(message)) + ",\"trace\":" + quote(shortenTrace(frames)) + "}");
        if (log.length() < LONGEST_LOG) {
            log.append("FAILED ").append(id(method)).append('\n').append(shorten(frames)).append('\n');
        }
    }

    /** The pieces of the JSON, between tabs, so that the server can join the results of several modules. */
    synchronized String toLine(double seconds, String printed) {
        String summary = testClass + ": " + passed.size() + " passed, " + failures.size() + " failed\n";
        String text = quote(printed + log + summary);
        return String.join("\t", String.join(",", passed), String.join(",", failures), Double.toString(seconds),
                text.substring(1, text.length() - 1));
    }

    static boolean isBreakdown(String line) {
        return line.startsWith("{");
    }

    static boolean hasFailure(String line) {
        return !line.split("\t", -1)[1].isEmpty();
    }

    static String toJson(List<String> lines) {
        List<String[]> pieces = lines.stream().map(line -> line.split("\t", -1)).collect(Collectors.toList());
        double seconds = pieces.stream().mapToDouble(each -> Double.parseDouble(each[2])).sum();
        return "{\"passed\":[" + join(pieces, 0, ",") + "],\"failures\":[" + join(pieces, 1, ",")
                + "],\"seconds\":" + seconds + ",\"log\":\"" + join(pieces, 3, "") + "\"}";
    }

    private static String join(List<String[]> pieces, int index, String separator) {
        return pieces.stream().map(each -> each[index])
                .filter(text -> !text.isEmpty())
                .collect(Collectors.joining(separator));
    }

    static String breakdown(String kind, String log) {
        return "{\"breakdown\":\"" + kind + "\",\"log\":" + quote(log + "\n") + "}";
    }

    private static String shortenTrace(String frames) {
        Matcher setUp = SET_UP_FRAME.matcher(frames);
        return shorten(frames) + (setUp.find() && setUp.end() > LONGEST_TEXT ? setUp.group() : "");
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
