package pipeline.runner;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The build's options for the compiler, made to fit a few files on the class path and not a whole module. */
final class Options {
    /** Each has a value, as the next argument or after `=`. */
    private static final Pattern OF_MODULES =
            Pattern.compile("(--(patch-module|module-(version|path)|add-(reads|modules|exports|opens))|-p|-d|-s)(=.*)?");

    private Options() {
    }

    static List<String> of(Project project, String set) {
        List<String> options = new ArrayList<>();
        for (Iterator<String> given = project.list(set + ".options").iterator(); given.hasNext();) {
            String option = given.next();
            if (OF_MODULES.matcher(option).matches()) {
                String[] parts = option.split("=", 2);
                options.addAll(forClassPath(parts[0], parts.length > 1 ? parts[1] : given.hasNext() ? given.next() : ""));
            } else if (!option.startsWith("-J") && !option.startsWith("-implicit:") && !option.isEmpty()) {
                options.add(option);
            }
        }
        options.add("-implicit:none");
        return options;
    }

    /** Only the JDK's own modules are modules there. */
    private static List<String> forClassPath(String option, String value) {
        return Arrays.stream(value.replaceFirst("=.*", "").split(","))
                .filter(name -> name.startsWith("java.") || name.startsWith("jdk."))
                .filter(name -> option.equals("--add-exports") || option.equals("--add-modules") && name.startsWith("jdk."))
                .map(name -> option + "=" + name + (option.equals("--add-exports") ? "=ALL-UNNAMED" : ""))
                .collect(Collectors.toList());
    }
}
