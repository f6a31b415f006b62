package pipeline.adapters;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.runner.Description;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;
import org.junit.runner.notification.RunNotifier;
import org.junit.runner.notification.StoppedByUserException;
import pipeline.runner.Adapter;
import pipeline.runner.Answer;
import pipeline.runner.Selection;

/** JUnit 4, which also runs tests written for JUnit 3. */
public final class JUnit4Adapter implements Adapter {
    @Override
    public void run(Class<?> testClass, Selection selection, Answer answer) {
        Set<Description> notPassed = ConcurrentHashMap.newKeySet();
        RunNotifier notifier = new RunNotifier();
        notifier.addListener(new RunListener() {
            @Override
            public void testStarted(Description test) {
                answer.start(test.getMethodName());
            }

            @Override
            public void testFailure(Failure failure) {
                if (notPassed.add(failure.getDescription())) {
                    answer.fail(failure.getDescription().getMethodName(), failure.getException());
                }
                if (selection.stopsAtFailure()) {
                    notifier.pleaseStop();
                }
            }

            @Override
            public void testAssumptionFailure(Failure failure) {
                notPassed.add(failure.getDescription());
            }

            @Override
            public void testFinished(Description test) {
                answer.finish();
                if (!notPassed.remove(test)) {
                    answer.pass(test.getMethodName());
                }
            }
        });
        Request request = Request.aClass(testClass);
        try {
            (selection.isWhole() ? request : request.filterWith(selected(selection))).getRunner().run(notifier);
        } catch (StoppedByUserException stopped) {
            if (!answer.hasFailure()) {
                throw stopped;
            }
        }
    }

    private static Filter selected(Selection selection) {
        return new Filter() {
            @Override
            public boolean shouldRun(Description test) {
                return test.isTest()
                        ? selection.has(test.getMethodName())
                        : test.getChildren().stream().anyMatch(this::shouldRun);
            }

            @Override
            public String describe() {
                return String.join(", ", selection.methods());
            }
        };
    }
}
