// SPDX-License-Identifier: GPL-2.0

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * Usage: java Tasks COUNT
 *
 * <p>Start a thread for each of COUNT tasks, with a few under way at a time, and print the sum of
 * their results. Task n adds up the TERMS numbers from n on.
 */
public final class Tasks {
    private static final int UNDER_WAY = 8;
    private static final int TERMS = 20_000;

    private static long task(long first) {
        long sum = 0;
        for (long term = first; term < first + TERMS; term++) {
            sum += term;
        }
        return sum;
    }

    public static void main(String[] arguments) throws ExecutionException, InterruptedException {
        int count = Integer.parseInt(arguments[0]);
        Queue<FutureTask<Long>> started = new ArrayDeque<>();
        long total = 0;

        for (int n = 0; n < count; n++) {
            long first = n;
            FutureTask<Long> result = new FutureTask<>(() -> task(first));
            new Thread(result).start();
            started.add(result);
            if (started.size() == UNDER_WAY) {
                total += started.remove().get();
            }
        }
        for (FutureTask<Long> result : started) {
            total += result.get();
        }
        System.out.println(total);
    }
}
