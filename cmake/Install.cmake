include(CMakePackageConfigHelpers)

# The folders are fixed, not GNUInstallDirs', because the library finds its weights relative to itself.
install(TARGETS midframe EXPORT midframe LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION bin)
install(DIRECTORY include/midframe DESTINATION include)
install(FILES LICENSE THIRD-PARTY-NOTICES.md DESTINATION share/doc/midframe)
install(EXPORT midframe NAMESPACE midframe:: FILE midframe-config.cmake DESTINATION lib/cmake/midframe)
write_basic_package_version_file(midframe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/midframe-config-version.cmake DESTINATION lib/cmake/midframe)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
