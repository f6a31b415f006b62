package example.warehouse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullAndEmptySource;

class ProductTest {
    @Test
    void equalProductsHashAlike() {
        assertEquals(new Product("bolt", 8), new Product("bolt", 8));
        assertEquals(new Product("bolt", 8).hashCode(), new Product(new String("bolt"), 8).hashCode());
    }

    @Test
    void codeAndSizeBothMatter() {
        assertNotEquals(new Product("bolt", 8), new Product("bolt", 6));
        assertNotEquals(new Product("bolt", 8), new Product("nut", 8));
    }

    @Test
    void thePrefixOfALabelIsOptional() {
        assertEquals("A3 bolt/8", new Product("bolt", 8).label(" A3 "));
        assertEquals("bolt/8", new Product("bolt", 8).label(null));
    }

    @ParameterizedTest
    @NullAndEmptySource
    void aCodeIsRequired(String code) {
        assertThrows(IllegalArgumentException.class, () -> new Product(code, 1));
    }
}
