import java.io.File;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogReader;

/** Prints each interval of a log as HdrHistogram's own library reads it, and then all of them merged. */
public class ReadHistograms {
  public static void main(String[] arguments) throws Exception {
    HistogramLogReader reader = new HistogramLogReader(new File(arguments[0]));
    Histogram total = new Histogram(3);
    for (Histogram each; (each = (Histogram) reader.nextIntervalHistogram()) != null; total.add(each)) print(each);
    print(total);
  }

  private static void print(Histogram histogram) {
    System.out.printf("%d %d %d %d %d%n", histogram.getStartTimeStamp(), histogram.getTotalCount(),
        histogram.getValueAtPercentile(50), histogram.getValueAtPercentile(99), histogram.getMaxValue());
  }
}
