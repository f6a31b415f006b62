package pipeline.extension;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import javax.inject.Inject;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.execution.BuildFailure;
import org.apache.maven.execution.BuildSuccess;
import org.apache.maven.execution.BuildSummary;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.project.MavenProject;

/**
 * Builds only the modules that the subject's folder needs, and sets aside those that fail. Later commands get the same
 * choice as Maven's own flags, from `vars.json`.
 */
@Named("pipeline-modules")
@Singleton
public final class Modules extends AbstractMavenLifecycleParticipant {
    private static final int LONGEST_REASON = 300;

    private final ModelWriter models;
    private List<MavenProject> wanted = Collections.emptyList();
    private boolean isPart;

    @Inject
    public Modules(ModelWriter models) {
        this.models = models;
    }

    @Override
    public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
        String within = session.getUserProperties().getProperty("pipeline.within");
        List<MavenProject> all = session.getProjects();
        wanted = within.equals(".") ? all : modulesOf(tree(session).resolve(within).normalize(), all);
        if (wanted.isEmpty()) {
            throw new MavenExecutionException("No module of the build holds the folder " + within, (File) null);
        }
        Set<MavenProject> needed = new HashSet<>(wanted);
        wanted.forEach(module -> needed.addAll(session.getProjectDependencyGraph().getUpstreamProjects(module, true)));
        isPart = needed.size() < all.size();
        if (isPart) {
            session.setProjects(all.stream().filter(needed::contains).collect(Collectors.toList()));
        }
    }

    /** Those in the folder, or else the nearest one around it. */
    private static List<MavenProject> modulesOf(Path folder, List<MavenProject> all) {
        List<MavenProject> found =
                all.stream().filter(each -> folderOf(each).startsWith(folder)).collect(Collectors.toList());
        if (found.isEmpty()) {
            all.stream()
                    .filter(each -> folder.startsWith(folderOf(each)) && !each.getPackaging().equals("pom"))
                    .max(Comparator.comparing(Modules::folderOf))
                    .ifPresent(found::add);
        }
        return found;
    }

    @Override
    public void afterSessionEnd(MavenSession session) throws MavenExecutionException {
        List<MavenProject> failed = new ArrayList<>(session.getProjects());
        failed.removeIf(module -> session.getResult().getBuildSummary(module) instanceof BuildSuccess);
        List<MavenProject> left = new ArrayList<>(wanted);
        left.removeAll(failed);
        if (session.getResult().hasExceptions() && (failed.isEmpty() || left.stream().noneMatch(models::hasTests))) {
            return;
        }
        String flags = isPart ? "\"-pl\", \"" + names(left, "") + "\", \"-am\""
                : failed.isEmpty() ? "" : "\"-pl\", \"" + names(failed, "!") + "\"";
        List<String> warnings = new ArrayList<>();
        try {
            for (MavenProject module : failed) {
                models.forget(module, session);
                warnings.add("the module " + module.getArtifactId() + " is set aside: " + reason(module, failed, session));
            }
            Files.write(given(session, "pipeline.deps").resolve("warnings.txt"), warnings);
            Files.write(given(session, "pipeline.vars"), Collections.singleton("{\"modules\": [" + flags + "]}"));
        } catch (IOException error) {
            throw new MavenExecutionException("cannot list the modules", error);
        }
    }

    private static String reason(MavenProject module, List<MavenProject> failed, MavenSession session) {
        BuildSummary summary = session.getResult().getBuildSummary(module);
        if (summary instanceof BuildFailure) {
            String message = String.valueOf(((BuildFailure) summary).getCause().getMessage())
                    .replace(tree(session) + File.separator, "")
                    .replaceAll("\u001b\\[[\\d;]*m", "")
                    .replaceFirst("^Failed to execute goal (?:[^: ]+:([^: ]+):.*? )?on project [^:]+", "$1")
                    .replaceAll("^: |\\s+", " ")
                    .trim();
            return message.substring(0, Math.min(message.length(), LONGEST_REASON));
        }
        return session.getProjectDependencyGraph().getUpstreamProjects(module, true).stream()
                .filter(failed::contains)
                .findFirst()
                .map(needed -> "it needs " + needed.getArtifactId())
                .orElse("Maven stopped before it");
    }

    /** Maven allows no character in these that JSON would escape. */
    private static String names(List<MavenProject> modules, String sign) {
        return modules.stream().map(each -> sign + each.getGroupId() + ":" + each.getArtifactId())
                .collect(Collectors.joining(","));
    }

    private static Path folderOf(MavenProject module) {
        return module.getBasedir().toPath().normalize();
    }

    private static Path tree(MavenSession session) {
        return given(session, "pipeline.model").getParent().getParent();
    }

    private static Path given(MavenSession session, String name) {
        return Paths.get(session.getUserProperties().getProperty(name));
    }
}
