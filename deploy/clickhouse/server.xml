<clickhouse>
    <logger>
        <level>warning</level>
        <console>true</console>
    </logger>
    <send_crash_reports>
        <enabled>false</enabled>
    </send_crash_reports>
    <!-- The judge asks many small questions each second, and these logs of them have no retention. -->
    <query_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <text_log remove="remove"/>
    <trace_log remove="remove"/>
    <part_log remove="remove"/>
</clickhouse>
