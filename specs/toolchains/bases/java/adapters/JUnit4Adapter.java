package pipeline.adapters;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;
import pipeline.runner.Adapter;
import pipeline.runner.Answer;

/** JUnit 4, which also runs tests written for JUnit 3. */
public final class JUnit4Adapter implements Adapter {
    @Override
    public void run(Class<?> testClass, String method, Answer answer) {
        Set<Description> notPassed = ConcurrentHashMap.newKeySet();
        JUnitCore core = new JUnitCore();
        core.addListener(new RunListener() {
            @Override
            public void testFailure(Failure failure) {
                if (notPassed.add(failure.getDescription())) {
                    answer.fail(failure.getDescription().getMethodName(), failure.getException());
                }
            }

            @Override
            public void testAssumptionFailure(Failure failure) {
                notPassed.add(failure.getDescription());
            }

            @Override
            public void testFinished(Description test) {
                if (!notPassed.remove(test)) {
                    answer.pass(test.getMethodName());
                }
            }
        });
        Request request = Request.aClass(testClass);
        core.run(method == null ? request : request.filterWith(named(method)));
    }

    private static Filter named(String method) {
        return new Filter() {
            @Override
            public boolean shouldRun(Description test) {
                return test.isTest()
                        ? method.equals(String.valueOf(test.getMethodName()).replaceFirst("(?s)\\[.*", ""))
                        : test.getChildren().stream().anyMatch(this::shouldRun);
            }

            @Override
            public String describe() {
                return method;
            }
        };
    }
}
