# An Open Job Description template: one task for each chunk of frames.
specificationVersion: jobtemplate-2023-09
extensions: [TASK_CHUNKING]
name: Denoise {{Param.Frames}}
parameterDefinitions:
  - {name: InputFolder, type: PATH, objectType: DIRECTORY, dataFlow: IN}
  - {name: OutputFolder, type: PATH, objectType: DIRECTORY, dataFlow: OUT}
  - {name: Pattern, type: STRING, description: "The files' name in both folders, such as shot.####.exr"}
  - {name: Frames, type: STRING, description: "Such as 1001-1100, or 1-9:2,20"}
  - {name: ChunkSize, type: INT, default: 10, minValue: 1}
  - {name: Quality, type: STRING, default: high, allowedValues: [high, balanced, fast]}
  # With window, a task also reads the three frames on each side of its chunk.
  - {name: Temporal, type: STRING, default: "off", allowedValues: ["off", window]}
  - {name: Device, type: STRING, default: auto}
steps:
  - name: Denoise
    parameterSpace:
      taskParameterDefinitions:
        - name: Chunk
          type: CHUNK[INT]
          range: "{{Param.Frames}}"
          chunks: {defaultTaskCount: "{{Param.ChunkSize}}", rangeConstraint: CONTIGUOUS}
    script:
      actions:
        onRun:
          command: midframe
          args:
            - denoise
            - "{{Param.InputFolder}}/{{Param.Pattern}}"
            - --output={{Param.OutputFolder}}/{{Param.Pattern}}
            - --frames={{Task.Param.Chunk}}
            - --quality={{Param.Quality}}
            - --temporal={{Param.Temporal}}
            - --device={{Param.Device}}
            - --skip-existing
          cancelation: {mode: NOTIFY_THEN_TERMINATE}
