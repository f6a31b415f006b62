package pipeline.runner;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a class file offers to other classes, and the names that it mentions. */
final class ClassFile {
    /** Stands for a change that any user of the class may see, such as a constant's value. */
    static final String ANYTHING = "*";

    /** Stands for a change that only subtypes see. No class mentions this name. */
    private static final String SUBTYPES_ONLY = ";";
    private static final Pattern OVERRIDE = Pattern.compile("\\d+ (hashCode\\(\\)I|equals\\(Ljava/lang/Object;\\)Z)");
    private static final int PRIVATE = 0x0002;
    private static final int SYNTHETIC = 0x1000;
    private static final int SYNCHRONIZED = 0x0020;
    private static final Pattern TYPE_IN_DESCRIPTOR = Pattern.compile("L([^;<]+)[;<]");

    final String name;
    final List<String> supertypes = new ArrayList<>();
    final Set<String> mentions = new HashSet<>();
    /** Relative to its source root; empty if the compiler left it out. */
    String source = "";
    /** The name of each member that others can see, by its full description. */
    private final Map<String, String> members = new HashMap<>();
    private Object[] pool;

    ClassFile(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        in.skipBytes(8);
        readPool(in);
        int flags = in.readUnsignedShort();
        name = constant(in.readUnsignedShort());
        supertypes.add(constant(in.readUnsignedShort()));
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            supertypes.add(constant(in.readUnsignedShort()));
        }
        readMembers(in);
        readMembers(in);
        members.put(flags + " " + supertypes + readAttributes(in), ANYTHING);
        pool = null;
    }

    private void readPool(DataInputStream in) throws IOException {
        pool = new Object[in.readUnsignedShort()];
        for (int index = 1; index < pool.length; index++) {
            int tag = in.readUnsignedByte();
            if (tag == 1) {
                pool[index] = mention(in.readUTF());
            } else if (tag == 3 || tag == 4) {
                pool[index] = Long.valueOf(in.readInt());
            } else if (tag == 5 || tag == 6) {
                pool[index++] = in.readLong();
            } else if (tag == 7 || tag == 8 || tag == 16 || tag == 19 || tag == 20) {
                pool[index] = Integer.valueOf(in.readUnsignedShort());
            } else {
                in.skipBytes(tag == 15 ? 3 : 4);
            }
        }
    }

    private String mention(String text) {
        if (text.indexOf(';') < 0) {
            mentions.add(text.intern());
        }
        for (Matcher type = TYPE_IN_DESCRIPTOR.matcher(text); text.indexOf(';') >= 0 && type.find();) {
            mentions.add(type.group(1).intern());
        }
        return text;
    }

    /** An Integer in the pool refers to another entry. */
    private String constant(int index) {
        return pool[index] instanceof Integer ? constant((Integer) pool[index]) : String.valueOf(pool[index]);
    }

    private void readMembers(DataInputStream in) throws IOException {
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            int flags = in.readUnsignedShort() & ~SYNCHRONIZED;
            String member = constant(in.readUnsignedShort());
            String description = flags + " " + member + constant(in.readUnsignedShort()) + readAttributes(in);
            if ((flags & (PRIVATE | SYNTHETIC)) == 0) {
                members.put(description, description.contains(" ConstantValue=") ? ANYTHING : member);
            }
        }
    }

    /** Gives the attributes that a compiler reads, as text. */
    private String readAttributes(DataInputStream in) throws IOException {
        StringBuilder text = new StringBuilder();
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            String attribute = constant(in.readUnsignedShort());
            int length = in.readInt();
            if (attribute.equals("SourceFile")) {
                source = name.substring(0, name.lastIndexOf('/') + 1) + constant(in.readUnsignedShort());
            } else if (attribute.equals("ConstantValue") || attribute.equals("Signature")) {
                text.append(' ').append(attribute).append('=').append(constant(in.readUnsignedShort()));
            } else if (attribute.equals("Exceptions")) {
                for (int thrown = in.readUnsignedShort(); thrown > 0; thrown--) {
                    text.append(" throws ").append(constant(in.readUnsignedShort()));
                }
            } else {
                in.skipBytes(length);
            }
        }
        return text.toString();
    }

    /** The names of the members that differ in a later version of the class, which is null if it is gone. */
    Set<String> changesIn(ClassFile later) {
        if (later == null) {
            return Collections.singleton(ANYTHING);
        }
        Map<String, String> all = new HashMap<>(members);
        all.putAll(later.members);
        all.keySet().removeIf(description -> members.containsKey(description) && later.members.containsKey(description));
        // Calls of an override that is gone reach Object's own method, without being compiled again.
        all.replaceAll((description, member) ->
                members.containsKey(description) && OVERRIDE.matcher(description).matches() ? SUBTYPES_ONLY : member);
        return new HashSet<>(all.values());
    }
}
