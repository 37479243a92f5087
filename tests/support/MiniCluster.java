import java.io.FileOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS and YARN until standard input ends. Arguments: a file for the clients' settings,
 *  and then NAME=VALUE settings. */
public class MiniCluster {
    public static void main(String[] arguments) {
        try {
            serve(arguments);
        } catch (Throwable error) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    static void serve(String[] arguments) throws Exception {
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
        System.out.println("ready " + hdfs.getNameNode().getHttpAddress().getPort() + " "
            + yarn.getConfig().get("yarn.resourcemanager.webapp.address"));
        System.in.read();
    }
}
