import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/** Reads ROWS changes of source.orders from the start of a binlog, drops them, and prints the seconds that took. */
public final class Drain {
  /** Takes PORT, USER and ROWS, and the password from MYSQL_PWD. */
  public static void main(String[] arguments) {
    Properties settings = new Properties();
    settings.setProperty("name", "bench");
    settings.setProperty("connector.class", "io.debezium.connector.mysql.MySqlConnector");
    settings.setProperty("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
    settings.setProperty("schema.history.internal", "io.debezium.relational.history.MemorySchemaHistory");
    settings.setProperty("database.hostname", "127.0.0.1");
    settings.setProperty("database.port", arguments[0]);
    settings.setProperty("database.user", arguments[1]);
    settings.setProperty("database.password", System.getenv("MYSQL_PWD"));
    settings.setProperty("database.ssl.mode", "disabled");
    settings.setProperty("database.allowPublicKeyRetrieval", "true");
    settings.setProperty("database.server.id", "4242");
    settings.setProperty("topic.prefix", "bench");
    settings.setProperty("table.include.list", "source.orders");
    settings.setProperty("include.schema.changes", "false");
    settings.setProperty("snapshot.mode", "never");
    // With the defaults it spends most of its time waiting between polls.
    settings.setProperty("poll.interval.ms", "5");
    settings.setProperty("max.batch.size", "8192");
    settings.setProperty("max.queue.size", "32768");
    AtomicLong left = new AtomicLong(Long.parseLong(arguments[2]));
    long start = System.nanoTime();
    DebeziumEngine.create(Connect.class)
        .using(settings)
        .using(
            (succeeded, message, error) -> {
              System.err.println(message);
              Runtime.getRuntime().halt(1);
            })
        .notifying(
            (records, committer) -> {
              if (left.addAndGet(-records.size()) > 0) return;
              System.out.println((System.nanoTime() - start) / 1e9);
              Runtime.getRuntime().halt(0);
            })
        .build()
        .run();
  }
}
