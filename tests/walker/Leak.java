import java.util.ArrayList;
import java.util.List;
import java.util.zip.Inflater;

/** Leaks Inflaters, from a method that is hot enough to be compiled. */
public class Leak {
    static final List<Inflater> kept = new ArrayList<>();

    static void leakInflater() {
        kept.add(new Inflater());
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 3000; i++) {
            leakInflater();
        }
        System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
    }
}
