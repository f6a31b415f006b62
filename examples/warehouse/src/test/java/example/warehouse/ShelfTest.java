package example.warehouse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class ShelfTest {
    private final Shelf shelf = new Shelf(new Product("bolt", 8), null, new Product("nut", 6), new Product("bolt", 8));

    @Test
    void labelsFollowTheSlots() {
        assertArrayEquals(new String[] {"B bolt/8", "empty", "B nut/6", "B bolt/8"}, shelf.labels("B"));
    }

    @Test
    void everySlotIsCounted() {
        assertEquals(2, shelf.count(new Product("bolt", 8)));
    }

    @Test
    void aSignHasRoomForEveryLabel() {
        assertEquals(26, shelf.signLength(null, 1));
        assertEquals(31, shelf.signLength("Row B", 1));
    }
}
