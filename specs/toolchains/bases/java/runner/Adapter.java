package pipeline.runner;

/** Runs tests with one framework. Each is compiled against the project's own version of it. */
public interface Adapter {
    /** `method` is null to run the whole class. */
    void run(Class<?> testClass, String method, Answer answer);
}
