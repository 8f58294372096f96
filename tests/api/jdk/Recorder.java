import java.util.*;
import java.util.concurrent.*;
import java.util.stream.Collectors;

/**
 * Records how the JDK's pool fills up with tasks that block, for test_jdk_parity.py.
 *
 * <p>To record again: {@code java Recorder.java > recording.txt}
 */
public class Recorder {
    private static final int MOST_WORKERS = 4;
    private static final int MOST_CAPACITY = 3;

    public static void main(String[] args) throws InterruptedException {
        System.out.println("# Written by Recorder.java on JDK " + Runtime.version().feature() + ".");
        System.out.println("# queue capacity core max, then after each submit:");
        System.out.println("# workers/queue length/rejections/the number of each running task");
        for (int max = 1; max <= MOST_WORKERS; max++) {
            for (int core = 0; core <= max; core++) {
                recordEachQueue(core, max);
            }
        }
    }

    private static void recordEachQueue(int core, int max) throws InterruptedException {
        record(core, max, new SynchronousQueue<>());
        record(core, max, new LinkedBlockingQueue<>());
        record(core, max, new LinkedBlockingDeque<>());
        record(core, max, new PriorityBlockingQueue<>(1, (a, b) -> number(a) - number(b)));
        for (int capacity = 1; capacity <= MOST_CAPACITY; capacity++) {
            record(core, max, new LinkedBlockingQueue<>(capacity));
            record(core, max, new ArrayBlockingQueue<>(capacity));
            record(core, max, new LinkedBlockingDeque<>(capacity));
        }
    }

    private static void record(int core, int max, BlockingQueue<Runnable> queue)
            throws InterruptedException {
        int capacity = queue.remainingCapacity();
        boolean isBounded = capacity != Integer.MAX_VALUE;
        var line = new StringJoiner(" ");
        line.add(queue.getClass().getSimpleName()).add(isBounded ? "" + capacity : "-");
        line.add(core + " " + max);

        var pool = new ThreadPoolExecutor(core, max, 1, TimeUnit.HOURS, queue);
        var running = new ConcurrentSkipListSet<Integer>();
        var gate = new Semaphore(0);
        int tasks = max + (isBounded ? capacity : 0) + 2;
        for (int number = 0, rejections = 0; number < tasks; number++) {
            try {
                pool.execute(new Blocker(number, running, gate));
            } catch (RejectedExecutionException full) {
                rejections++;
            }
            while (running.size() < pool.getPoolSize()) { // each worker was started for a task
                Thread.sleep(1);
            }
            String numbers = running.stream().map(String::valueOf).collect(Collectors.joining());
            line.add(pool.getPoolSize() + "/" + queue.size() + "/" + rejections + "/" + numbers);
        }
        gate.release(tasks);
        pool.shutdown();
        System.out.println(line);
    }

    private static int number(Runnable task) {
        return ((Blocker) task).number();
    }

    private record Blocker(int number, Set<Integer> running, Semaphore gate) implements Runnable {
        @Override
        public void run() {
            running.add(number);
            gate.acquireUninterruptibly();
        }
    }
}
