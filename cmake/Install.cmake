include(CMakePackageConfigHelpers)

# The folders are fixed, not GNUInstallDirs', because the library finds its weights relative to itself.
install(TARGETS midframe EXPORT midframe
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT development
  RUNTIME DESTINATION bin COMPONENT runtime
  ARCHIVE DESTINATION lib COMPONENT development)
install(FILES LICENSE THIRD-PARTY-NOTICES.md DESTINATION share/doc/midframe COMPONENT runtime)
install(FILES examples/noisy.exr DESTINATION share/doc/midframe/examples COMPONENT runtime)
install(DIRECTORY examples/farm DESTINATION share/doc/midframe/examples COMPONENT runtime)

install(DIRECTORY include/midframe DESTINATION include COMPONENT development)
install(EXPORT midframe NAMESPACE midframe:: FILE midframe-config.cmake DESTINATION lib/cmake/midframe
  COMPONENT development)
write_basic_package_version_file(midframe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/midframe-config-version.cmake DESTINATION lib/cmake/midframe
  COMPONENT development)
configure_file(cmake/midframe.pc.in midframe.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/midframe.pc DESTINATION lib/pkgconfig COMPONENT development)
