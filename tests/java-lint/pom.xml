<?xml version="1.0" encoding="UTF-8"?>
<!-- The oldest libraries that the resident runner and the Maven extension must compile against. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>pipeline</groupId>
  <artifactId>java-lint</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.maven</groupId><artifactId>maven-core</artifactId><version>3.5.4</version></dependency>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.12</version></dependency>
    <dependency><groupId>org.testng</groupId><artifactId>testng</artifactId><version>6.9.10</version></dependency>
    <dependency>
      <groupId>org.junit.platform</groupId><artifactId>junit-platform-launcher</artifactId><version>1.3.2</version>
    </dependency>
  </dependencies>
</project>
