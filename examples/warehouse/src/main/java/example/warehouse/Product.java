package example.warehouse;

/** A kind of goods. Two products are the same when their code and size are. */
public final class Product {
    private final String code;
    private final int size;

    public Product(String code, int size) {
        if (code == null || code.isEmpty()) {
            throw new IllegalArgumentException("a product needs a code");
        }
        this.code = code;
        this.size = size;
    }

    public String label(String prefix) {
        final String name = code + "/" + size;
        if (prefix == null) {
            return name;
        }
        return prefix.trim() + " " + name;
    }

    @Override
    public boolean equals(Object object) {
        if (!(object instanceof Product)) {
            return false;
        }
        final Product other = (Product) object;
        return code.equals(other.code) && size == other.size;
    }

    @Override
    public int hashCode() {
        return 31 * code.hashCode() + size;
    }

    @Override
    public String toString() {
        return label(null);
    }
}
