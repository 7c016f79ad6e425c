import jdk.test.whitebox.WhiteBox;

/**
 * HotSpot LIBRARY MALLOC FREE [BENCHMARK_OPTION]...
 *
 * <p>Runs the benchmarks of hotspot.cc in this JVM. MALLOC and FREE are the offsets of os::malloc
 * and os::free in libjvm.so, which does not export them.
 */
public final class HotSpot {
    private static native void run(WhiteBox box, long malloc, long free, String[] arguments);

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        run(new WhiteBox(), Long.parseLong(arguments[1]), Long.parseLong(arguments[2]), arguments);
    }
}
