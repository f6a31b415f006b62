package pipeline.runner;

/** Runs tests with one framework. Each is compiled against the project's own version of it. */
public interface Adapter {
    void run(Class<?> testClass, Selection selection, Answer answer);
}
