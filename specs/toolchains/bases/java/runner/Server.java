package pipeline.runner;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The resident runner. It compiles, and hands tests to harness JVMs; it never loads the project's code itself, so
 * the compiler stays warm whatever a test does.
 */
public final class Server {
    /** A JVM for each of a hundred modules would not fit in memory. */
    private static final int MOST_WARM = 4;

    private final List<Project> projects;
    private final Builder builder;
    private final String scratch;
    /** The one that was used longest ago comes first. */
    private final Map<Project, TestProcess> warm = new LinkedHashMap<>();

    private Server(String deps, String scratch) throws IOException {
        this.projects = Project.loadAll(deps);
        this.builder = new Builder(projects);
        this.scratch = scratch;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Server server = new Server(arguments[0], arguments[1]);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String request = requests.readLine(); request != null; request = requests.readLine()) {
            String answer = server.answer(Arrays.asList(request.split("\t")));
            System.out.write((answer + "\n").getBytes(StandardCharsets.UTF_8));
            System.out.flush();
        }
        for (TestProcess process : server.warm.values()) {
            process.stop();
        }
    }

    private String answer(List<String> fields) throws IOException, InterruptedException {
        if (fields.get(0).equals("build")) {
            return build(fields.subList(1, fields.size()));
        }
        Map<Project, List<String>> byModule = new LinkedHashMap<>();
        Map<String, List<Project>> ownersByClass = new HashMap<>();
        for (String test : fields.subList(4, fields.size())) {
            String testClass = test.split("#")[0];
            List<Project> owners = ownersByClass.computeIfAbsent(testClass, this::ownersOf);
            if (owners.size() != 1) {
                return Answer.breakdown("missing", testClass + " is in " + owners.size() + " modules");
            }
            byModule.computeIfAbsent(owners.get(0), key -> new ArrayList<>()).add(test);
        }
        return test(byModule, fields.get(1), Long.parseLong(fields.get(2)), Long.parseLong(fields.get(3)));
    }

    private List<Project> ownersOf(String testClass) {
        return projects.stream().filter(each -> each.hasTestClass(testClass)).collect(Collectors.toList());
    }

    private String build(List<String> paths) throws IOException {
        List<Path> edited = paths.stream().map(Project.TREE::resolve).collect(Collectors.toList());
        try {
            return edited.stream().allMatch(builder::canBuild) && builder.build(edited) ? "{}" : "{\"unsupported\":true}";
        } catch (SourceSet.Errors errors) {
            return Answer.breakdown("build-error", errors.getMessage());
        }
    }

    private String test(Map<Project, List<String>> byModule, String how, long limitMillis, long outputLimit)
            throws IOException, InterruptedException {
        boolean fresh = how.equals("fresh");
        Selection.Mode mode = how.equals("first") ? Selection.Mode.FIRST
                : how.equals("all") ? Selection.Mode.ALL : Selection.Mode.NAMED;
        List<String> lines = new ArrayList<>();
        for (Map.Entry<Project, List<String>> module : byModule.entrySet()) {
            TestProcess process = fresh ? new TestProcess(module.getKey(), true, scratch) : warm(module.getKey());
            String line = process.run(module.getValue(), mode, limitMillis, outputLimit);
            if (fresh) {
                process.finish();
            }
            if (Answer.isBreakdown(line)) {
                return line;
            }
            lines.add(line);
            if (mode == Selection.Mode.FIRST && Answer.hasFailure(line)) {
                break;
            }
        }
        return Answer.toJson(lines);
    }

    private TestProcess warm(Project project) throws IOException, InterruptedException {
        TestProcess known = warm.remove(project);
        if (warm.size() >= MOST_WARM) {
            warm.remove(warm.keySet().iterator().next()).stop();
        }
        warm.put(project, known != null && known.isUsable() ? known : new TestProcess(project, false, scratch));
        return warm.get(project);
    }
}
