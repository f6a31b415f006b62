package pipeline.adapters;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.testng.ITestNGListener;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;
import org.testng.annotations.Test;
import org.testng.xml.XmlClass;
import org.testng.xml.XmlInclude;
import org.testng.xml.XmlSuite;
import org.testng.xml.XmlTest;
import pipeline.runner.Adapter;
import pipeline.runner.Answer;
import pipeline.runner.Selection;

/** TestNG, and the JUnit 4 classes that Surefire runs through it. */
public final class TestNgAdapter implements Adapter {
    @Override
    public void run(Class<?> testClass, Selection selection, Answer answer) {
        if (isOfJUnit(testClass)) {
            junit().run(testClass, selection, answer);
            return;
        }
        XmlClass wanted = new XmlClass(testClass);
        // A method of a list must run even if those that it depends on are not in the list.
        if (!selection.isWhole() && !(selection.isOfList() && hasDependencies(testClass))) {
            wanted.setIncludedMethods(selection.methods().stream().map(XmlInclude::new).collect(Collectors.toList()));
        }
        XmlSuite suite = new XmlSuite();
        XmlTest test = new XmlTest(suite);
        test.setName(testClass.getName());
        test.getXmlClasses().add(wanted);
        groups("pipeline.groups").forEach(test::addIncludedGroup);
        groups("pipeline.excludedGroups").forEach(test::addExcludedGroup);
        TestNG runner = new TestNG(false);
        runner.setVerbose(0);
        runner.setXmlSuites(Collections.singletonList(suite));
        ITestNGListener listener = new Listener(selection, answer);
        runner.addListener(listener);
        runner.run();
    }

    private static List<String> groups(String property) {
        String names = System.getProperty(property, "").trim();
        return names.isEmpty() ? Collections.emptyList() : Arrays.asList(names.split("\\s*,\\s*"));
    }

    private static boolean hasDependencies(Class<?> testClass) {
        Stream<Test> ofMethods = Arrays.stream(testClass.getMethods()).map(method -> method.getAnnotation(Test.class));
        return Stream.concat(ofMethods, Stream.of(testClass.getAnnotation(Test.class)))
                .filter(Objects::nonNull)
                .anyMatch(test -> test.dependsOnMethods().length + test.dependsOnGroups().length > 0);
    }

    private static boolean isOfJUnit(Class<?> testClass) {
        for (Method method : testClass.getMethods()) {
            if (method.getDeclaringClass().getName().equals("junit.framework.TestCase")
                    || Arrays.stream(method.getAnnotations())
                            .anyMatch(annotation -> annotation.annotationType().getName().equals("org.junit.Test"))) {
                return true;
            }
        }
        return false;
    }

    /** It is compiled only for a project that has JUnit. */
    private static Adapter junit() {
        try {
            return (Adapter) Class.forName("pipeline.adapters.JUnit4Adapter").getConstructor().newInstance();
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    private static final class Listener extends TestListenerAdapter {
        private final Selection selection;
        private final Answer answer;

        Listener(Selection selection, Answer answer) {
            this.selection = selection;
            this.answer = answer;
        }

        @Override
        public void onTestStart(ITestResult result) {
            answer.start(nameOf(result));
        }

        @Override
        public void onTestSuccess(ITestResult result) {
            answer.finish();
            if (selection.has(nameOf(result))) {
                answer.pass(nameOf(result));
            }
        }

        @Override
        public void onTestFailedButWithinSuccessPercentage(ITestResult result) {
            onTestSuccess(result);
        }

        @Override
        public void onTestFailure(ITestResult result) {
            answer.finish();
            onConfigurationFailure(result);
        }

        @Override
        public void onTestSkipped(ITestResult result) {
            answer.finish();
        }

        /** The build tools report it under the name of the set-up method. */
        @Override
        public void onConfigurationFailure(ITestResult result) {
            answer.fail(nameOf(result), result.getThrowable() == null ? new AssertionError() : result.getThrowable());
        }

        private static String nameOf(ITestResult result) {
            return result.getMethod().getMethodName();
        }
    }
}
