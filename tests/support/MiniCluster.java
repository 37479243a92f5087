import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS and YARN until standard input ends. Arguments: a file for the clients' settings,
 *  and then NAME=VALUE settings. Prints HDFS's web port, and then how each job ended whose id it
 *  reads. */
public class MiniCluster {
    public static void main(String[] arguments) {
        PrintStream replies = System.out;
        System.setOut(System.err); // The daemons log there.
        try {
            serve(arguments, replies);
        } catch (Throwable error) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    static void serve(String[] arguments, PrintStream replies) throws Exception {
        Configuration given = new YarnConfiguration(), clients = new Configuration(false);
        for (int at = 1; at < arguments.length; at++) {
            String[] setting = arguments[at].split("=", 2);
            given.set(setting[0], setting[1]);
            clients.set(setting[0], setting[1]);
        }
        MiniDFSCluster hdfs = new MiniDFSCluster.Builder(given).build();
        MiniYARNCluster yarn = new MiniYARNCluster("yarn", 1, 1, 1);
        yarn.init(given);
        yarn.start();
        clients.set("fs.defaultFS", hdfs.getURI().toString());
        for (String name : new String[] {"address", "scheduler.address", "webapp.address"}) {
            name = "yarn.resourcemanager." + name;
            clients.set(name, yarn.getConfig().get(name));
        }
        try (FileOutputStream file = new FileOutputStream(arguments[0])) {
            clients.writeXml(file);
        }
        replies.println(hdfs.getNameNode().getHttpAddress().getPort());
        var applications = yarn.getResourceManager().getRMContext().getRMApps();
        for (Scanner ids = new Scanner(System.in); ids.hasNext(); ) {
            var id = TypeConverter.toYarn(JobID.forName(ids.next())).getAppId();
            replies.println(applications.get(id).getFinalApplicationStatus());
        }
    }
}
