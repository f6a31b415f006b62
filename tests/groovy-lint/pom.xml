<?xml version="1.0" encoding="UTF-8"?>
<!-- The linter for Gradle's scripts. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>pipeline</groupId>
  <artifactId>groovy-lint</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.codenarc</groupId><artifactId>CodeNarc</artifactId><version>3.5.0</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
