package pipeline.runner;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;

/** The JVM that runs the project's code. Each request gets the project's classes anew, and the JDK's defaults back. */
public final class Harness {
    /** Starts each of our lines, as tests can write to the same pipe. */
    static final String PREFIX = "\u0001pipeline ";
    static final String REUSABLE = "+";
    static final String SPENT = "-";

    private static final PrintStream OUT = new PrintStream(new FileOutputStream(FileDescriptor.out));
    private static final long THREAD_GRACE_MILLIS = 30;

    private Harness() {
    }

    /** The arguments are the adapter, then the project's folders of classes. */
    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        List<File> folders = new ArrayList<>();
        for (int index = arguments.length - 1; index > 0; index--) {
            folders.add(0, new File(arguments[index]));
            System.setProperty("java.class.path",
                    arguments[index] + File.pathSeparator + System.getProperty("java.class.path"));
        }
        Adapter adapter = (Adapter) Class.forName(arguments[0]).getConstructor().newInstance();
        send(REUSABLE);
        for (String request = requests.readLine(); request != null; request = requests.readLine()) {
            List<String> fields = Arrays.asList(request.split("\t"));
            List<Selection> tests = Selection.of(fields.subList(2, fields.size()), Selection.Mode.valueOf(fields.get(1)));
            Set<Thread> threads = Thread.getAllStackTraces().keySet();
            String answer = run(adapter, folders, tests, Long.parseLong(fields.get(0)));
            send((leaksThreads(threads) || isShortOfMemory() ? SPENT : REUSABLE) + answer);
        }
        Runtime.getRuntime().halt(0);
    }

    private static String run(Adapter adapter, List<File> folders, List<Selection> tests, long outputLimit)
            throws IOException, ReflectiveOperationException {
        Locale[] locales = {
            Locale.getDefault(), Locale.getDefault(Locale.Category.DISPLAY), Locale.getDefault(Locale.Category.FORMAT),
        };
        TimeZone zone = TimeZone.getDefault();
        Properties properties = (Properties) System.getProperties().clone();
        Printed printed = new Printed(outputLimit);
        System.setIn(new ByteArrayInputStream(new byte[0]));
        System.setOut(new PrintStream(printed, true));
        System.setErr(new PrintStream(printed, true));

        long started = System.nanoTime();
        ClassLoader own = Harness.class.getClassLoader();
        Answer answer;
        try (ProjectFirst loader = new ProjectFirst(folders, own)) {
            Markers markers = new Markers(folders, loader);
            answer = new Answer(markers);
            for (Selection selection : tests) {
                Thread.interrupted();
                Thread.currentThread().setContextClassLoader(loader);
                runClass(adapter, loader, selection, answer);
                if (selection.stopsAtFailure() && answer.hasFailure()) {
                    break;
                }
            }
            markers.close();
        }
        double seconds = (System.nanoTime() - started) / 1e9;

        Thread.interrupted();
        Thread.currentThread().setContextClassLoader(own);
        Locale.setDefault(locales[0]);
        Locale.setDefault(Locale.Category.DISPLAY, locales[1]);
        Locale.setDefault(Locale.Category.FORMAT, locales[2]);
        TimeZone.setDefault(zone);
        System.setProperties(properties);
        return answer.toLine(seconds, printed.kept.toString());
    }

    private static void runClass(Adapter adapter, ClassLoader loader, Selection selection, Answer answer) {
        answer.turnTo(selection);
        try {
            adapter.run(Class.forName(selection.className(), false, loader), selection, answer);
        } catch (ClassNotFoundException | LinkageError | RuntimeException error) {
            answer.fail(null, error);
        }
    }

    private static boolean leaksThreads(Set<Thread> before) {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            ThreadGroup group = thread.getThreadGroup();
            boolean ofTheJdk = group == null || group.getParent() == null || group.getName().startsWith("Innocuous")
                    || thread.getName().startsWith("ForkJoinPool.commonPool") && thread.getState() != Thread.State.RUNNABLE;
            try {
                if (!before.contains(thread) && !ofTheJdk) {
                    thread.join(THREAD_GRACE_MILLIS);
                    if (thread.isAlive()) {
                        return true;
                    }
                }
            } catch (InterruptedException error) {
                return true;
            }
        }
        return false;
    }

    /** What earlier tests left behind must not make a later one run out of memory. */
    private static boolean isShortOfMemory() {
        Runtime runtime = Runtime.getRuntime();
        if (runtime.totalMemory() - runtime.freeMemory() > runtime.maxMemory() / 2) {
            System.gc();
            return runtime.totalMemory() - runtime.freeMemory() > runtime.maxMemory() / 4;
        }
        return false;
    }

    private static synchronized void send(String line) {
        byte[] bytes = ("\n" + PREFIX + line + "\n").getBytes(StandardCharsets.UTF_8);
        OUT.write(bytes, 0, bytes.length);
        OUT.flush();
    }

    /** Keeps the start of what tests print, and ends the JVM if they print too much. */
    private static final class Printed extends OutputStream {
        private static final int KEPT = 16000;

        private final ByteArrayOutputStream kept = new ByteArrayOutputStream();
        private long left;

        Printed(long limit) {
            left = limit;
        }

        @Override
        public void write(int one) {
            write(new byte[] {(byte) one}, 0, 1);
        }

        @Override
        public synchronized void write(byte[] bytes, int offset, int length) {
            kept.write(bytes, offset, Math.min(length, KEPT - kept.size()));
            left -= length;
            if (left < 0) {
                send(SPENT + Answer.breakdown("output-flood", kept.toString()));
                Runtime.getRuntime().halt(1);
            }
        }
    }

    /** Prefers the project's folders to the libraries, as their order on the build tool's class path does. */
    private static final class ProjectFirst extends URLClassLoader {
        static {
            registerAsParallelCapable();
        }

        ProjectFirst(List<File> folders, ClassLoader libraries) throws IOException {
            super(new URL[0], libraries);
            for (File folder : folders) {
                addURL(folder.toURI().toURL());
            }
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            synchronized (getClassLoadingLock(name)) {
                Class<?> loaded = findLoadedClass(name);
                if (loaded != null) {
                    return loaded;
                }
                boolean isOwn = !name.startsWith("java.") && findResource(name.replace('.', '/') + ".class") != null;
                return isOwn ? findClass(name) : getParent().loadClass(name);
            }
        }

        @Override
        public URL getResource(String name) {
            URL own = findResource(name);
            return own != null ? own : super.getResource(name);
        }
    }
}
