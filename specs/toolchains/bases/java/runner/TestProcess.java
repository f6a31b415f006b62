package pipeline.runner;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A harness JVM for one module, started with the build's arguments, properties and working folder. */
final class TestProcess {
    private static final Pattern ARGUMENT = Pattern.compile("(?:\"[^\"]*\"|'[^']*'|[^\\s\"'])+");
    private static final String ENDED = "ended";
    private static final long START_MILLIS = 60_000;
    private static final int LONGEST_STRAY_OUTPUT = 16000;
    /** Class loaders that libraries hold on to add up. */
    private static final int MOST_RUNS = 1500;

    private final Process process;
    private final boolean archiving;
    private final BlockingQueue<String> lines = new LinkedBlockingQueue<>();
    private final StringBuffer stray = new StringBuffer();
    private boolean ready;
    private int runs;

    /** The first `fresh` JVM of a module archives the libraries' classes, which halves the start of later ones. */
    TestProcess(Project project, boolean fresh, String scratch) throws IOException {
        Path archive = Project.OWN.resolve(project.name + ".jsa");
        archiving = fresh && !Files.exists(archive);
        List<String> given = split(project.text("run.arguments"));
        given.addAll(project.list("run.options"));
        List<String> command = new ArrayList<>(Arrays.asList(
                Paths.get(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx1g", "-XX:+ExitOnOutOfMemoryError", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                "-Djava.io.tmpdir=" + System.getenv().getOrDefault("TMPDIR", "/tmp"), "-Duser.home=" + scratch));
        if (given.stream().noneMatch(argument -> argument.matches("-XX:\\+Use.*GC"))) {
            command.add("-XX:+UseSerialGC");
        }
        if (archiving || Files.exists(archive)) {
            command.addAll(Arrays.asList("-XX:+IgnoreUnrecognizedVMOptions", "-Xshare:auto",
                    (archiving ? "-XX:ArchiveClassesAtExit=" : "-XX:SharedArchiveFile=") + archive));
        }
        command.addAll(given);
        for (String key : new String[] {"groups", "excludedGroups"}) {
            if (!project.text("run." + key).isEmpty()) {
                command.add("-Dpipeline." + key + "=" + project.text("run." + key));
            }
        }
        project.withPrefix("run.property.").forEach((name, value) -> command.add("-D" + name + "=" + value));
        command.addAll(Arrays.asList(Harness.class.getName(), "pipeline.adapters." + Frameworks.adapter(project)));
        Frameworks.folders(project).forEach(folder -> command.add(folder.toString()));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.directory(Files.createDirectories(Paths.get(project.text("run.folder"))).toFile());
        builder.environment().putAll(project.withPrefix("run.variable."));
        builder.environment().put("CLASSPATH", Frameworks.join(Frameworks.libraries(project)));
        process = builder.start();
        Thread reader = new Thread(this::read);
        reader.setDaemon(true);
        reader.start();
    }

    private static List<String> split(String argLine) {
        List<String> arguments = new ArrayList<>();
        for (Matcher found = ARGUMENT.matcher(argLine); found.find();) {
            // A property that a skipped plugin would have set.
            if (!found.group().matches("[@$]\\{.*}")) {
                arguments.add(found.group().replaceAll("\"([^\"]*)\"|'([^']*)'", "$1$2"));
            }
        }
        return arguments;
    }

    private void read() {
        try (BufferedReader in =
                new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8))) {
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                if (line.startsWith(Harness.PREFIX)) {
                    lines.add(line.substring(Harness.PREFIX.length()));
                } else if (!line.isEmpty() && stray.length() < LONGEST_STRAY_OUTPUT) {
                    stray.append(line).append('\n');
                }
            }
        } catch (IOException error) {
            stray.append(error);
        }
        lines.add(ENDED);
    }

    boolean isUsable() {
        return process.isAlive();
    }

    /** Gives the line of an `Answer`, or a breakdown. The JVM is ended unless it is fit for another run. */
    String run(List<String> tests, Selection.Mode mode, long limitMillis, long outputLimit) throws InterruptedException {
        String test = tests.get(0) + (tests.size() > 1 ? " and " + (tests.size() - 1) + " more" : "");
        String line = ready ? Harness.REUSABLE : lines.poll(START_MILLIS, TimeUnit.MILLISECONDS);
        ready = true;
        if (Harness.REUSABLE.equals(line)) {
            stray.setLength(0);
            line = ask(outputLimit + "\t" + mode + "\t" + String.join("\t", tests), limitMillis);
        }
        if (line != null && line.startsWith(Harness.REUSABLE) && ++runs < MOST_RUNS) {
            return line.substring(1);
        }
        if (ENDED.equals(line)) {
            process.waitFor(1, TimeUnit.SECONDS);
        }
        int exitCode = stop();
        if (line == null) {
            return Answer.breakdown("timeout", stray + test + " did not finish in " + limitMillis + " ms");
        }
        if (!line.equals(ENDED)) {
            return line.substring(1);
        }
        boolean outOfMemory = exitCode == 137 || stray.indexOf("OutOfMemoryError") >= 0;
        return Answer.breakdown(outOfMemory ? "out-of-memory" : "crash",
                stray + "the JVM exited with code " + exitCode + " during " + test);
    }

    private String ask(String request, long limitMillis) throws InterruptedException {
        try {
            process.getOutputStream().write((request + "\n").getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().flush();
        } catch (IOException error) {
            return ENDED;
        }
        return lines.poll(limitMillis, TimeUnit.MILLISECONDS);
    }

    /** Lets a JVM that is still fit write its archive first. */
    void finish() throws IOException, InterruptedException {
        if (archiving && process.isAlive()) {
            process.getOutputStream().close();
            process.waitFor(START_MILLIS, TimeUnit.MILLISECONDS);
        }
        stop();
    }

    int stop() throws InterruptedException {
        return process.destroyForcibly().waitFor();
    }
}
