package pipeline.adapters;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import pipeline.runner.Adapter;
import pipeline.runner.Answer;
import pipeline.runner.Selection;

/** The JUnit Platform: JUnit 5, and whatever other engines the project has. */
public final class PlatformAdapter implements Adapter {
    private static final int FIRST_BATCH = 2;
    private static final int BATCH_GROWTH = 4;

    private final Launcher launcher = LauncherFactory.create();

    @Override
    public void run(Class<?> testClass, Selection selection, Answer answer) {
        List<DiscoverySelector> methods = selection.isWhole() ? Collections.emptyList() : methods(testClass, selection);
        if (methods.isEmpty()) {
            execute(Collections.singletonList(DiscoverySelectors.selectClass(testClass)), testClass, selection, answer);
            return;
        }
        // The platform cannot be stopped, so the methods go in growing batches.
        int size = selection.stopsAtFailure() && !hasSharedSetUp(testClass) ? FIRST_BATCH : methods.size();
        for (int from = 0; from < methods.size(); from += size, size *= BATCH_GROWTH) {
            execute(methods.subList(from, Math.min(from + size, methods.size())), testClass, selection, answer);
            if (selection.stopsAtFailure() && answer.hasFailure()) {
                return;
            }
        }
    }

    private void execute(List<DiscoverySelector> selectors, Class<?> testClass, Selection selection, Answer answer) {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request().selectors(selectors);
        if (!selection.isWhole()) {
            PostDiscoveryFilter selected = test -> FilterResult.includedIf(methodOf(test.getSource())
                    .map(source -> selection.has(source.getMethodName())
                            && (selection.isOfList() || source.getClassName().equals(testClass.getName())))
                    .orElse(true));
            request.filters(selected);
        }
        launcher.execute(request.build(), new TestExecutionListener() {
            @Override
            public void executionStarted(TestIdentifier test) {
                nameOf(test).ifPresent(answer::start);
            }

            @Override
            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                Optional<String> name = nameOf(test);
                name.ifPresent(started -> answer.finish());
                if (result.getStatus() == TestExecutionResult.Status.FAILED) {
                    answer.fail(test.isTest() ? name.get() : null, result.getThrowable().orElseGet(AssertionError::new));
                } else if (result.getStatus() == TestExecutionResult.Status.SUCCESSFUL && test.isTest()) {
                    answer.pass(name.get());
                }
            }
        });
    }

    /**
     * Discovering a large class takes longer than one of its tests, so Jupiter's are selected directly. Gives none
     * unless each name surely stands for just the methods that are found here.
     */
    private static List<DiscoverySelector> methods(Class<?> testClass, Selection selection) {
        Map<String, List<Method>> byName = new LinkedHashMap<>();
        selection.methods().forEach(name -> byName.put(name, new ArrayList<>()));
        for (Class<?> type : typesOf(testClass)) {
            if (Arrays.stream(type.getDeclaredClasses()).anyMatch(PlatformAdapter::isOfJupiter)) {
                return Collections.emptyList();
            }
            for (Method method : type.getDeclaredMethods()) {
                List<Method> found = byName.get(method.getName());
                if (found != null && !method.isSynthetic() && found.stream().noneMatch(lower -> overrides(lower, method))) {
                    found.add(method);
                }
            }
        }
        List<DiscoverySelector> selectors = new ArrayList<>();
        for (List<Method> found : byName.values()) {
            if (found.stream().noneMatch(PlatformAdapter::isOfJupiter)) {
                return Collections.emptyList();
            }
            found.forEach(method -> selectors.add(DiscoverySelectors.selectMethod(testClass, method)));
        }
        return selectors;
    }

    private static boolean overrides(Method lower, Method higher) {
        return Arrays.equals(lower.getParameterTypes(), higher.getParameterTypes());
    }

    /** The class, its superclasses, and then their interfaces. */
    private static List<Class<?>> typesOf(Class<?> testClass) {
        List<Class<?>> types = new ArrayList<>();
        for (Class<?> type = testClass; type != null && type != Object.class; type = type.getSuperclass()) {
            types.add(type);
        }
        for (int index = 0; index < types.size(); index++) {
            types.addAll(Arrays.asList(types.get(index).getInterfaces()));
        }
        return types;
    }

    private static boolean isOfJupiter(AnnotatedElement element) {
        return Arrays.stream(element.getDeclaredAnnotations())
                .anyMatch(annotation -> annotation.annotationType().getName().startsWith("org.junit.jupiter"));
    }

    /** Whether anything may run once for the class. It would run again for each batch. */
    private static boolean hasSharedSetUp(Class<?> testClass) {
        for (Class<?> type : typesOf(testClass)) {
            Stream<AnnotatedElement> statics = Stream.concat(
                    Arrays.stream(type.getDeclaredFields()).filter(field -> Modifier.isStatic(field.getModifiers())),
                    Arrays.stream(type.getDeclaredMethods()).filter(method -> Modifier.isStatic(method.getModifiers())));
            if (Stream.concat(Stream.of(type), statics).flatMap(each -> Arrays.stream(each.getDeclaredAnnotations()))
                    .anyMatch(annotation -> !(annotation instanceof Deprecated))) {
                return true;
            }
        }
        return false;
    }

    private static Optional<String> nameOf(TestIdentifier test) {
        Optional<String> method = methodOf(test.getSource()).map(MethodSource::getMethodName);
        return method.isPresent() || !test.isTest() ? method : Optional.of(test.getLegacyReportingName());
    }

    private static Optional<MethodSource> methodOf(Optional<TestSource> source) {
        return source.filter(MethodSource.class::isInstance).map(MethodSource.class::cast);
    }
}
