package example.warehouse;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** How many of each product there are. */
public class Stock {
    private final Map<Product, Integer> amounts = new LinkedHashMap<>();
    private int deliveryCount;

    public void receive(Product product, int amount) {
        if (amount <= 0) {
            throw new IllegalArgumentException("a delivery cannot be empty");
        }
        final int before = amountOf(product);
        amounts.put(product, before + amount);
        deliveryCount++;
    }

    /** Takes goods out, and says whether there were enough. */
    public boolean take(Product product, int amount) {
        final int available = amountOf(product);
        if (amount > available) {
            return false;
        }
        final int left = available - amount;
        if (left == 0) {
            amounts.remove(product);
        } else {
            amounts.put(product, left);
        }
        return true;
    }

    public int amountOf(Product product) {
        final Integer amount = amounts.get(product);
        return amount == null ? 0 : amount.intValue();
    }

    public int deliveries() {
        return deliveryCount;
    }

    /** The products of which there are fewer than the limit, oldest first. */
    public List<Product> runningLow(int limit) {
        final List<Product> low = new ArrayList<>();
        for (Map.Entry<Product, Integer> entry : amounts.entrySet()) {
            if (entry.getValue() < limit) {
                low.add(entry.getKey());
            }
        }
        return low;
    }
}
