package pipeline.runner;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.tools.JavaFileManager;

/** For `--release`, javac opens the JDK's list of classes anew each time, which is a third of its work. */
final class Release {
    private static final String PLATFORMS = "com.sun.tools.javac.platform.";
    private static final Map<String, JavaFileManager> OPENED = new HashMap<>();

    private Release() {
    }

    /** Replaces that option, and adds the release's classes to the files. Changes neither if the JDK will not give them. */
    static JavaFileManager keepOpen(List<String> options, JavaFileManager files) {
        int at = options.indexOf("--release");
        JavaFileManager platform = at < 0 ? null : OPENED.computeIfAbsent(options.get(at + 1), Release::open);
        if (platform == null) {
            return files;
        }
        options.set(at, "-source");
        options.addAll(Arrays.asList("-target", options.get(at + 1), "-Xlint:-options"));
        // A proxy also passes on the methods for modules, which this file cannot name in Java 8.
        InvocationHandler byLocation = (proxy, method, arguments) -> {
            boolean isOfPlatform = arguments != null && arguments[0] instanceof JavaFileManager.Location
                    && platform.hasLocation((JavaFileManager.Location) arguments[0]);
            try {
                return method.invoke(isOfPlatform ? platform : files, arguments);
            } catch (InvocationTargetException thrown) {
                throw thrown.getCause();
            }
        };
        Class<?>[] types = {JavaFileManager.class};
        return (JavaFileManager) Proxy.newProxyInstance(Release.class.getClassLoader(), types, byLocation);
    }

    private static JavaFileManager open(String release) {
        try {
            Object description = Class.forName(PLATFORMS + "PlatformUtils")
                    .getMethod("lookupPlatformDescription", String.class).invoke(null, release);
            return (JavaFileManager) Class.forName(PLATFORMS + "PlatformDescription")
                    .getMethod("getFileManager").invoke(description);
        } catch (ReflectiveOperationException | RuntimeException error) {
            return null;
        }
    }
}
