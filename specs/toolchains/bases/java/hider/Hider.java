package pipeline.hider;

import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** While tests run, some sources and their class files hold only their own paths. The JVM still gets the real classes. */
public final class Hider implements ClassFileTransformer {
    private static final int LONGEST_PATH = 4096;
    private static final String TEST_JVM = "(?s).*(surefirebooter|ForkedBooter|Gradle Test Executor).*";
    private final Map<String, byte[]> contents = new HashMap<>();
    private final Map<Path, byte[]> jars = new HashMap<>();

    public static void premain(String tree, Instrumentation instrumentation) throws IOException {
        // The build tool's own JVM starts with this agent too, and must still compile.
        if (!System.getProperty("sun.java.command", "").matches(TEST_JVM)) {
            return;
        }
        Set<String> stems = Stream.of(System.getenv("PIPELINE_HIDE").split("\n"))
                .map(Hider::stem).collect(Collectors.toSet());
        Hider hider = new Hider();
        try (Stream<Path> files = Files.walk(Paths.get(tree))) {
            files.filter(file -> file.toString().matches(".*\\.(java|class)") && stems.contains(stem(file.toString())))
                    .filter(Files::isRegularFile).forEach(hider::hide);
        }
        try (Stream<Path> files = Files.walk(Paths.get(tree))) {
            files.filter(file -> file.toString().matches(".*\\.[jw]ar") && Files.isRegularFile(file))
                    .collect(Collectors.toList()).forEach(jar -> hider.hideIn(jar, stems));
        }
        instrumentation.addTransformer(hider);
        // Later modules compile against these classes.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            hider.contents.forEach(Hider::write);
            hider.jars.forEach(Hider::replace);
        }));
        write(System.getenv("PIPELINE_HIDDEN"), new byte[0]);
    }

    private static String stem(String path) {
        return path.substring(path.lastIndexOf('/') + 1).replaceFirst("[.$].*", "");
    }

    private void hide(Path file) {
        try {
            contents.put(file.toString(), Files.readAllBytes(file));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        write(file.toString(), file.toString().getBytes(StandardCharsets.UTF_8));
    }

    /** One module's tests may get another module as a jar. */
    private void hideIn(Path jar, Set<String> stems) {
        ByteArrayOutputStream copy = new ByteArrayOutputStream();
        try {
            try (ZipFile in = new ZipFile(jar.toFile()); ZipOutputStream out = new ZipOutputStream(copy)) {
                if (in.stream().noneMatch(entry -> stems.contains(stem(entry.getName())))) {
                    return;
                }
                boolean holdsAny = false;
                for (ZipEntry entry : Collections.list(in.entries())) {
                    byte[] bytes = read(in, entry);
                    Optional<String> hidden =
                            contents.keySet().stream().filter(file -> Arrays.equals(contents.get(file), bytes)).findAny();
                    holdsAny |= hidden.isPresent();
                    out.putNextEntry(new ZipEntry(entry.getName()));
                    out.write(hidden.map(file -> file.getBytes(StandardCharsets.UTF_8)).orElse(bytes));
                }
                if (!holdsAny) {
                    return;
                }
            }
            jars.put(jar, Files.readAllBytes(jar));
        } catch (ZipException notAnArchive) {
            return;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        replace(jar, copy.toByteArray());
    }

    private static byte[] read(ZipFile archive, ZipEntry entry) throws IOException {
        byte[] bytes = new byte[(int) entry.getSize()];
        try (DataInputStream in = new DataInputStream(archive.getInputStream(entry))) {
            in.readFully(bytes);
        }
        return bytes;
    }

    /** The JVM may have the jar open, so the old file must stay whole. */
    private static void replace(Path jar, byte[] bytes) {
        try {
            Files.delete(jar);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        write(jar.toString(), bytes);
    }

    private static void write(String file, byte[] bytes) {
        try {
            Files.write(Paths.get(file), bytes);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] read) {
        boolean isPath = read.length > 0 && read.length <= LONGEST_PATH && read[0] == '/';
        return isPath ? contents.get(new String(read, StandardCharsets.UTF_8)) : null;
    }
}
