package example.warehouse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class StockTest {
    private final Product bolt = new Product("bolt", 8);
    private final Product nut = new Product("nut", 8);
    private final Stock stock = new Stock();

    @BeforeEach
    void fill() {
        stock.receive(bolt, 3);
        stock.receive(nut, 4);
    }

    @Test
    void deliveriesAddUp() {
        stock.receive(new Product("bolt", 8), 2);
        assertEquals(5, stock.amountOf(bolt));
        assertEquals(3, stock.deliveries());
    }

    @Test
    void onlyWhatIsThereCanBeTaken() {
        assertFalse(stock.take(bolt, 4));
        assertTrue(stock.take(bolt, 2));
        assertEquals(1, stock.amountOf(bolt));
    }

    @Test
    void lowProductsAreListedOldestFirst() {
        assertEquals(Arrays.asList(bolt, nut), stock.runningLow(5));
    }

    @Test
    void aProductThatRanOutIsForgotten() {
        stock.take(bolt, 3);
        assertEquals(Arrays.asList(nut), stock.runningLow(5));
    }
}
