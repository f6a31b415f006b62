package pipeline.hider;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** While tests run, some sources and their class files hold only their own paths. The JVM still gets the real classes. */
public final class Hider implements ClassFileTransformer {
    private static final int LONGEST_PATH = 4096;
    private final Map<String, byte[]> contents = new HashMap<>();

    public static void premain(String tree, Instrumentation instrumentation) throws IOException {
        // Maven's own JVM starts with this agent too, and must still compile.
        if (!System.getProperty("sun.java.command", "").matches("(?s).*(surefirebooter|ForkedBooter).*")) {
            return;
        }
        Set<String> stems = Stream.of(System.getenv("PIPELINE_HIDE").split("\n"))
                .map(path -> stem(Paths.get(path))).collect(Collectors.toSet());
        Hider hider = new Hider();
        try (Stream<Path> files = Files.walk(Paths.get(tree))) {
            files.filter(file -> file.toString().matches(".*\\.(java|class)") && stems.contains(stem(file)))
                    .filter(Files::isRegularFile).forEach(hider::hide);
        }
        instrumentation.addTransformer(hider);
        // Later modules compile against these classes.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> hider.contents.forEach(Hider::write)));
        write(System.getenv("PIPELINE_HIDDEN"), new byte[0]);
    }

    private static String stem(Path file) {
        return file.getFileName().toString().replaceFirst("[.$].*", "");
    }

    private void hide(Path file) {
        try {
            contents.put(file.toString(), Files.readAllBytes(file));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        write(file.toString(), file.toString().getBytes(StandardCharsets.UTF_8));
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
