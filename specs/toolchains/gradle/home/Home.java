package pipeline.home;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.regex.Pattern;

/** Before Gradle or its wrapper starts, makes a home that it can write to out of the read-only one. */
public final class Home {
    /** Large, and never written again: libraries, distributions and JDKs. */
    private static final Pattern LINKED_FOLDER =
            Pattern.compile("caches/modules-2/files-[^/]+|wrapper/dists(/[^/]+){3}|jdks/[^/]+");
    private static final Pattern LINKED_FILE = Pattern.compile(".*\\.(zip|gz)|.*/generated-gradle-jars/.*\\.jar");

    private Home() {
    }

    public static void premain(String prepared) throws IOException {
        Path home = Paths.get(System.getenv("GRADLE_USER_HOME"));
        if (Files.exists(home)) {
            return;
        }
        // An agent may start two builds at once, or stop one early.
        Path part = Files.createTempDirectory(Files.createDirectories(home.getParent()), "gradle");
        layOut(Paths.get(prepared), Paths.get(prepared), part);
        try {
            Files.move(part, home, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException error) {
            if (!Files.exists(home)) {
                throw error;
            }
        }
    }

    private static void layOut(Path prepared, Path folder, Path home) throws IOException {
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder)) {
            for (Path entry : entries) {
                String name = prepared.relativize(entry).toString();
                boolean isFolder = Files.isDirectory(entry, LinkOption.NOFOLLOW_LINKS);
                if ((isFolder ? LINKED_FOLDER : LINKED_FILE).matcher(name).matches()) {
                    Files.createSymbolicLink(home.resolve(name), entry);
                } else if (isFolder) {
                    Files.createDirectory(home.resolve(name));
                    layOut(prepared, entry, home);
                } else {
                    // With a new time, no cache looks due for cleaning.
                    Files.copy(entry, home.resolve(name));
                }
            }
        }
    }
}
