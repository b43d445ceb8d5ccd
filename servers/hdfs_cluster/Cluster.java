import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/**
 * A name node and a data node on loopback ports, and Hadoop's own client for them.
 *
 * <p>It prints its two ports, then answers each line of input, an action and its arguments between tabs, with one
 * line. Contents travel as base64. It ends with its input.
 */
public class Cluster {
  private static String answer(FileSystem files, String[] words) throws Exception {
    Path path = new Path(null, null, words[1]);
    switch (words[0]) {
      case "put", "append" -> {
        try (OutputStream out = words[0].equals("put") ? files.create(path) : files.append(path)) {
          out.write(Base64.getDecoder().decode(words[2]));
        }
        return "";
      }
      case "get" -> {
        try (var in = files.open(path)) {
          return Base64.getEncoder().encodeToString(in.readAllBytes());
        }
      }
      case "list" -> {
        StringJoiner names = new StringJoiner("\t");
        if (!files.exists(path)) return "";
        for (var found = files.listFiles(path, true); found.hasNext(); ) {
          names.add(found.next().getPath().toUri().getPath());
        }
        return names.toString();
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
  }

  public static void main(String[] arguments) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    Configuration settings = new Configuration();
    settings.set("dfs.blocksize", "1048576");
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, new File(arguments[0])).build();
    cluster.waitActive();
    answers.println(cluster.getNameNodePort() + "\t" + cluster.getNameNode().getHttpAddress().getPort());
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      answers.println(answer(cluster.getFileSystem(), line.split("\t", -1)));
    }
    Runtime.getRuntime().halt(0);
  }
}
