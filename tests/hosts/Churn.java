import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

/** Allocates native memory from compiled code on many threads, among collections and traps. */
public class Churn {
    static long work(int seed) {
        Random random = new Random(seed);
        byte[] input = new byte[2000];
        long sum = 0;
        for (int round = 0; round < 1000; round++) {
            input[random.nextInt(input.length)] = (byte) round;
            Deflater deflater = new Deflater();
            deflater.setInput(input);
            deflater.finish();
            sum += deflater.deflate(ByteBuffer.allocateDirect(4000));
            deflater.end();
            try {
                sum += (round % 100 == 0 ? null : new int[10000]).length;
            } catch (NullPointerException expected) {
                sum++;
            }
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newCachedThreadPool();
        var results = IntStream.range(0, 16).mapToObj(i -> pool.submit(() -> work(i)));
        for (Object result : results.toArray())
            System.out.println(((Future<?>) result).get());
        pool.shutdown();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
