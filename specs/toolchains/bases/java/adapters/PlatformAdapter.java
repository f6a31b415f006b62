package pipeline.adapters;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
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

/** The JUnit Platform: JUnit 5, and whatever other engines the project has. */
public final class PlatformAdapter implements Adapter {
    private final Launcher launcher = LauncherFactory.create();

    @Override
    public void run(Class<?> testClass, String method, Answer answer) {
        LauncherDiscoveryRequestBuilder request =
                LauncherDiscoveryRequestBuilder.request().selectors(selectors(testClass, method));
        if (method != null) {
            // Surefire does not find a method of a nested class by this name, so neither do we.
            PostDiscoveryFilter named = test -> FilterResult.includedIf(methodOf(test.getSource())
                    .map(source -> source.getMethodName().equals(method)
                            && source.getClassName().equals(testClass.getName()))
                    .orElse(true));
            request.filters(named);
        }
        launcher.execute(request.build(), new TestExecutionListener() {
            @Override
            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                String name = methodOf(test.getSource())
                        .map(MethodSource::getMethodName)
                        .orElse(test.isTest() ? test.getLegacyReportingName() : null);
                if (result.getStatus() == TestExecutionResult.Status.FAILED) {
                    answer.fail(test.isTest() ? name : null, result.getThrowable().orElseGet(AssertionError::new));
                } else if (result.getStatus() == TestExecutionResult.Status.SUCCESSFUL && test.isTest()) {
                    answer.pass(name);
                }
            }
        });
    }

    /** Discovering a large class takes longer than one of its tests, so Jupiter's are selected directly. */
    private static List<DiscoverySelector> selectors(Class<?> testClass, String method) {
        List<DiscoverySelector> selectors = new ArrayList<>();
        for (Method each : method == null ? new Method[0] : testClass.getDeclaredMethods()) {
            if (each.getName().equals(method) && Arrays.toString(each.getAnnotations()).contains("@org.junit.jupiter")) {
                selectors.add(DiscoverySelectors.selectMethod(testClass, each));
            }
        }
        return selectors.isEmpty() ? Collections.singletonList(DiscoverySelectors.selectClass(testClass)) : selectors;
    }

    private static Optional<MethodSource> methodOf(Optional<TestSource> source) {
        return source.filter(MethodSource.class::isInstance).map(MethodSource.class::cast);
    }
}
