package pipeline.runner;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Before it became a plugin, Error Prone was a compiler with its own copy of javac, which hides the JDK's. */
final class ErrorProneJavac extends URLClassLoader {
    /** Maven's name for it. */
    static final String ID = "javac-with-errorprone";

    private static final Map<List<Path>, ClassLoader> LOADED = new HashMap<>();

    private ErrorProneJavac(List<Path> jars) throws IOException {
        super(Processors.urls(jars), PlainJavac.COMPILER.getClass().getClassLoader());
    }

    static boolean run(List<Path> jars, List<String> arguments, Writer messages)
            throws IOException, ReflectiveOperationException {
        if (!LOADED.containsKey(jars)) {
            LOADED.put(jars, new ErrorProneJavac(jars));
        }
        Object result = LOADED.get(jars).loadClass("com.google.errorprone.ErrorProneCompiler")
                .getMethod("compile", String[].class, PrintWriter.class)
                .invoke(null, arguments.toArray(new String[0]), new PrintWriter(messages));
        if (!result.toString().matches("OK|ERROR")) {
            throw new IllegalStateException(messages.toString());
        }
        return result.toString().equals("OK");
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) {
            return loaded;
        }
        return findResource(name.replace('.', '/') + ".class") != null ? findClass(name) : getParent().loadClass(name);
    }
}
