<?xml version="1.0" encoding="UTF-8"?>
<!-- The daemons of HDFS and YARN, and what their containers run. minicluster.py resolves them.
     The smaller hadoop-client-minicluster lacks MapReduce's job master and shuffle service. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>exprser</groupId>
  <artifactId>yarn-for-tests</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-minicluster</artifactId>
      <version>3.4.2</version>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
    </dependency>
  </dependencies>
</project>
