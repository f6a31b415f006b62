package pipeline.extension;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/** Reads the settings of a plugin's goal, whose class differs from one version to the next. */
final class Mojos {
    private Mojos() {
    }

    static List<Object> items(Object value) {
        if (value instanceof Collection) {
            return new ArrayList<>((Collection<?>) value);
        }
        return value instanceof Object[] ? Arrays.asList((Object[]) value) : Arrays.asList(value);
    }

    static boolean isSet(Object mojo, String name) {
        return Boolean.TRUE.equals(read(mojo, name));
    }

    static Object first(Object mojo, String preferred, String other) {
        return read(mojo, preferred) != null ? read(mojo, preferred) : read(mojo, other);
    }

    /** Null for an empty value, and for a parameter that this version of the plugin lacks. */
    static Object read(Object mojo, String name) {
        for (Class<?> type = mojo.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    try {
                        return "".equals(field.get(mojo)) ? null : field.get(mojo);
                    } catch (IllegalAccessException error) {
                        throw new IllegalStateException(error);
                    }
                }
            }
        }
        return null;
    }

    /** Null if this version of the plugin lacks the method, or the call fails. */
    static Object call(Object mojo, String name) {
        for (Class<?> type = mojo.getClass(); type != null; type = type.getSuperclass()) {
            try {
                Method method = type.getDeclaredMethod(name);
                method.setAccessible(true);
                return method.invoke(mojo);
            } catch (NoSuchMethodException inherited) {
                continue;
            } catch (ReflectiveOperationException | LinkageError error) {
                return null;
            }
        }
        return null;
    }
}
