package pipeline.runner;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The resident runner. It compiles, and hands tests to harness JVMs; it never loads the project's code itself, so
 * the compiler stays warm whatever a test does.
 */
public final class Server {
    private final List<Project> projects;
    private final Builder builder;
    private final String scratch;
    private final Map<Project, TestProcess> warm = new HashMap<>();

    private Server(String deps, String scratch) throws IOException {
        this.projects = Project.loadAll(deps);
        this.builder = new Builder(projects);
        this.scratch = scratch;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Server server = new Server(arguments[0], arguments[1]);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String request = requests.readLine(); request != null; request = requests.readLine()) {
            String[] fields = request.split("\t");
            String answer = fields[0].equals("build")
                    ? server.build(Arrays.asList(fields).subList(1, fields.length))
                    : server.test(fields[4], fields[1].equals("fresh"),
                            Long.parseLong(fields[2]), Long.parseLong(fields[3]));
            System.out.write((answer + "\n").getBytes(StandardCharsets.UTF_8));
            System.out.flush();
        }
        for (TestProcess process : server.warm.values()) {
            process.stop();
        }
    }

    private String build(List<String> paths) throws IOException {
        List<Path> edited = paths.stream().map(Project.TREE::resolve).collect(Collectors.toList());
        try {
            return edited.stream().allMatch(builder::canBuild) && builder.build(edited) ? "{}" : "{\"unsupported\":true}";
        } catch (SourceSet.Errors errors) {
            return Answer.breakdown("build-error", errors.getMessage());
        }
    }

    private String test(String test, boolean fresh, long limitMillis, long outputLimit)
            throws IOException, InterruptedException {
        String testClass = test.split("#")[0];
        List<Project> owners = projects.stream().filter(each -> each.hasTestClass(testClass)).collect(Collectors.toList());
        if (owners.size() != 1) {
            return Answer.breakdown("missing", testClass + " is in " + owners.size() + " modules");
        }
        Project project = owners.get(0);
        if (fresh) {
            TestProcess process = new TestProcess(project, true, scratch);
            String answer = process.run(test, limitMillis, outputLimit);
            process.finish();
            return answer;
        }
        if (!warm.containsKey(project) || !warm.get(project).isUsable()) {
            warm.put(project, new TestProcess(project, false, scratch));
        }
        return warm.get(project).run(test, limitMillis, outputLimit);
    }
}
