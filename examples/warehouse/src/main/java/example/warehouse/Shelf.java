package example.warehouse;

/** A row of slots, each empty or holding one product. */
public class Shelf {
    private final Product[] slots;

    public Shelf(Product... slots) {
        this.slots = slots.clone();
    }

    public String[] labels(String prefix) {
        final String[] labels = new String[slots.length];
        for (int i = 0; i < slots.length; i++) {
            final Product product = slots[i];
            labels[i] = product == null ? "empty" : product.label(prefix);
        }
        return labels;
    }

    public int count(Product wanted) {
        int count = 0;
        for (int i = 0; i < slots.length; i++) {
            if (slots[i] != null && slots[i].equals(wanted)) {
                count++;
            }
        }
        return count;
    }

    /** The length of a sign that lists every slot. */
    public int signLength(String heading, int gap) {
        int total = heading == null ? 0 : heading.length();
        final String[] labels = labels(null);
        for (String label : labels) {
            total += gap;
            total += label.length();
        }
        return total;
    }
}
